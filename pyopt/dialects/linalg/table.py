"""The named ops that differ only in their index expressions and scalar body."""

from pyopt.dialects.linalg.named import IndexedOp, NamedOp, PointwiseOp, WindowOp
from pyopt.dialects.linalg.scalars import (
    ARITIES,
    UNARY_FUNCTIONS,
    Formula,
    build_multiply_add,
    build_quantized_multiply_add,
    build_random_uniform,
    make_pooling_formula,
)
from pyopt.ir.dialect import OpFamily

_POINTWISE = {name: name for name in f"{UNARY_FUNCTIONS} add sub mul div div_unsigned powf select".split()}
_POINTWISE |= {"max": "max_signed", "min": "min_signed"}

# Loops that the init lacks are reductions.
_PRODUCTS = {
    "dot": "k: k, k ->",
    "matvec": "mk: mk, k -> m",
    "vecmat": "nk: k, kn -> n",
    "batch_matvec": "bmk: bmk, bk -> bm",
    "batch_vecmat": "bnk: bk, bkn -> bn",
    "mmt4d": "MNKmnk: MKmk, NKnk -> MNmn",
    "batch_mmt4d": "bMNKmnk: bMKmk, bNKnk -> bMNmn",
    "conv_1d": "wW: (wW), W -> w",
    "conv_2d": "hwHW: (hH)(wW), HW -> hw",
    "conv_3d": "dhwDHW: (dD)(hH)(wW), DHW -> dhw",
}
_QUANTIZED_PRODUCTS = {
    "quantized_matmul": "mnk: mk, kn,, -> mn",
    "quantized_batch_matmul": "bmnk: bmk, bkn,, -> bmn",
}
# A name that ends in `[_q]` also has a quantized form, which takes two zero points.
_CONVOLUTIONS = {
    "conv_1d_nwc_wcf": "nwfWc: n(wW)c, Wcf -> nwf",
    "conv_1d_ncw_fcw": "nfwcW: nc(wW), fcW -> nfw",
    "conv_2d_nhwc_hwcf[_q]": "nhwfHWc: n(hH)(wW)c, HWcf -> nhwf",
    "conv_2d_nhwc_fhwc[_q]": "nhwfHWc: n(hH)(wW)c, fHWc -> nhwf",
    "conv_2d_nchw_fchw[_q]": "nfhwcHW: nc(hH)(wW), fcHW -> nfhw",
    "conv_2d_ngchw_fgchw": "ngfhwcHW: ngc(hH)(wW), fgcHW -> ngfhw",
    "conv_2d_ngchw_gfchw[_q]": "ngfhwcHW: ngc(hH)(wW), gfcHW -> ngfhw",
    "conv_2d_nhwgc_gfhwc[_q]": "nhwgfHWc: n(hH)(wW)gc, gfHWc -> nhwgf",
    "conv_3d_ndhwc_dhwcf[_q]": "ndhwfDHWc: n(dD)(hH)(wW)c, DHWcf -> ndhwf",
    "conv_3d_ncdhw_fcdhw": "nfdhwcDHW: nc(dD)(hH)(wW), fcDHW -> nfdhw",
    "depthwise_conv_1d_nwc_wc": "nwcW: n(wW)c, Wc -> nwc",
    "depthwise_conv_1d_ncw_cw": "nwcW: nc(wW), cW -> ncw",
    "depthwise_conv_1d_nwc_wcm": "nwcmW: n(wW)c, Wcm -> nwcm",
    "depthwise_conv_2d_nhwc_hwc[_q]": "nhwcHW: n(hH)(wW)c, HWc -> nhwc",
    "depthwise_conv_2d_nchw_chw": "nhwcHW: nc(hH)(wW), cHW -> nchw",
    "depthwise_conv_2d_nhwc_hwcm[_q]": "nhwcmHW: n(hH)(wW)c, HWcm -> nhwcm",
    "depthwise_conv_3d_ndhwc_dhwc": "ndhwDHWc: n(dD)(hH)(wW)c, DHWc -> ndhwc",
    "depthwise_conv_3d_ncdhw_cdhw": "ndhwDHWc: nc(dD)(hH)(wW), cDHW -> ncdhw",
    "depthwise_conv_3d_ndhwc_dhwcm": "ndhwmDHWc: n(dD)(hH)(wW)c, DHWcm -> ndhwcm",
}
_POOLINGS = {
    "nwc": ("nwcW: n(wW)c, W -> nwc", "sum max min max_unsigned min_unsigned"),
    "ncw": ("ncwW: nc(wW), W -> ncw", "sum max"),
    "nhwc": ("nhwcHW: n(hH)(wW)c, HW -> nhwc", "sum max min max_unsigned min_unsigned"),
    "nchw": ("nchwHW: nc(hH)(wW), HW -> nchw", "sum max"),
    "ndhwc": ("ndhwcDHW: n(dD)(hH)(wW)c, DHW -> ndhwc", "sum max min"),
}

NAMED_OPS: OpFamily[NamedOp] = OpFamily("linalg.")
"""The classes of this table, by op name without the dialect."""


class ConvolutionOp(WindowOp):
    """Base class of the named convolution ops."""


class PoolingOp(WindowOp):
    """Base class of the named pooling ops."""


def _declare_op(name: str, base: type[NamedOp], **members: object) -> None:
    NAMED_OPS.add_op(name, f"{name.title().replace('_', '')}Op", base, **members)


def _declare_indexed_op(name: str, base: type[IndexedOp], indices: str, formula: Formula) -> None:
    _declare_op(name, base, indices=indices, formula=formula, input_count=indices.count(",") + 1)


def _declare_named_ops() -> None:
    for name, function in _POINTWISE.items():
        _declare_op(name, PointwiseOp, function=function, input_count=ARITIES[function])
    for table, formula in (
        (_PRODUCTS, build_multiply_add),
        (_QUANTIZED_PRODUCTS, build_quantized_multiply_add),
    ):
        for name, indices in table.items():
            _declare_indexed_op(name, IndexedOp, indices, formula)
    for name, indices in _CONVOLUTIONS.items():
        stem = name.removesuffix("[_q]")
        _declare_indexed_op(stem, ConvolutionOp, indices, build_multiply_add)
        if stem != name:
            _declare_indexed_op(
                f"{stem}_q", ConvolutionOp, indices.replace(" ->", ",, ->"), build_quantized_multiply_add
            )
    for layout, (indices, pooling_kinds) in _POOLINGS.items():
        for pooling_kind in pooling_kinds.split():
            function = "add" if pooling_kind == "sum" else _POINTWISE.get(pooling_kind, pooling_kind)
            _declare_indexed_op(
                f"pooling_{layout}_{pooling_kind}", PoolingOp, indices, make_pooling_formula(function)
            )
    _declare_indexed_op("fill_rng_2d", IndexedOp, "mn: ,, -> mn", build_random_uniform)


_declare_named_ops()
