"""The releases that introduced features of the func dialect."""

from pyopt.releases.legacy_op import register_first_release

register_first_release(
    {
        21: "func.call:arg_attrs func.call:res_attrs func.call:no_inline"
        " func.call_indirect:arg_attrs func.call_indirect:res_attrs",
    }
)
