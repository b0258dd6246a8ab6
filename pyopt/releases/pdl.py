"""Legacy ops of the pdl dialect."""

from pyopt.dialects.pdl import AttributeOp
from pyopt.releases import LegacyOp, register_first_release

register_first_release({19: "pdl.apply_native_constraint:is_negated pdl.apply_native_constraint:outputs"})


class Attribute15(LegacyOp, AttributeOp, name="pdl.attribute", until=15):
    format = "(`:` $value_type^)? ($value^)? attr-dict-with-keyword"
