"""The classes of an `OpFamily` are created on demand, but registered like any other op class."""

import pytest

from pyopt.ir import Dialect, Op, PyoptError, registry
from pyopt.ir.dialect import OpFamily


@pytest.fixture
def family(monkeypatch):
    monkeypatch.setattr(Dialect, "_instances", dict(Dialect._instances))
    monkeypatch.setattr(Dialect, "registered", list(Dialect.registered))

    class BaseOp(Op, name="family.base"): ...

    family = OpFamily("family.")
    for name in ("first", "second_op"):
        family.add_op(name, "MemberOp", BaseOp, label=name)
    return family


def test_lookup_creates_only_the_named_class(family):
    op_class = registry.find_op("family.first")
    assert (op_class.name, op_class.label) == ("family.first", "first")
    assert family["first"] is op_class
    assert list(Dialect.get("family").ops) == ["family.base", "family.first"]


def test_listing_includes_every_member(family):
    names = [op_class.name for op_class in registry.get_loaded_ops() if op_class.dialect == "family"]
    assert names == ["family.base", "family.first", "family.second_op"]


def test_name_of_a_member_cannot_be_declared_again(family):
    with pytest.raises(PyoptError, match=r"'family\.first' is declared twice"):

        class DuplicateOp(Op, name="family.first"): ...
