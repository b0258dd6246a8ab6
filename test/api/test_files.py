"""`write_file` writes the output of `to_text`, and leaves the file unchanged on failure."""

import pytest

import pyopt

TEXT = """func.func @f(%n: index) {
  scf.forall (%i) in (%n) {
    %p = ub.poison : vector<2xf32>
    %e:2 = vector.to_elements %p : vector<2xf32>
  }
  return
}"""


@pytest.mark.parametrize("options", [{}, {"generic": True}, {"release": 16, "debuginfo": True}])
def test_write_file_matches_to_text_and_preserves_module(tmp_path, options):
    module = pyopt.parse("\n".join(line for line in TEXT.splitlines() if "vector" not in line))
    original_text = str(module)
    pyopt.write_file(module, tmp_path / "out.mlir", **options)
    assert (tmp_path / "out.mlir").read_text() == pyopt.to_text(module, **options)
    assert str(module) == original_text


def test_failed_write_preserves_existing_file(tmp_path):
    (path := tmp_path / "out.mlir").write_text("old")
    with pytest.raises(pyopt.PyoptError, match="release 16"):
        pyopt.write_file(pyopt.parse(TEXT), path, release=16)
    assert [file_path.read_text() for file_path in tmp_path.iterdir()] == ["old"]
