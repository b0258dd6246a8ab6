"""The releases that introduced features of the cf dialect."""

from pyopt.releases.legacy_op import register_first_release

register_first_release({21: "cf.cond_br:branch_weights"})
