"""The releases that introduced the ops of the ub dialect."""

from pyopt.releases.legacy_op import register_first_release

register_first_release({17: "ub.poison", 22: "ub.unreachable"})
