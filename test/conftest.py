"""Hypothesis draws the same examples on every run. Set PYOPT_EXAMPLES for more of them."""

import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

settings.register_profile(
    "pyopt",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("PYOPT_EXAMPLES", "16")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("pyopt")
