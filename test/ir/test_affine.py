from pyopt.ir import AffineDim, AffineMap
from pyopt.ir.affine import disable_term_sorting


def test_cached_composition_follows_term_sorting():
    sum_map = AffineMap(2, 0, [AffineDim(0) + AffineDim(1)])
    transpose_map = AffineMap.projection(2, [1, 0])
    assert sum_map.compose(transpose_map) is sum_map
    with disable_term_sorting():
        assert str(sum_map.compose(transpose_map)) == "affine_map<(d0, d1) -> (d1 + d0)>"
    assert sum_map.compose(transpose_map) is sum_map
