"""In spring 2022 the loads and stores of dispatches were ops of `flow`."""

from pyopt.dialects.iree_tensor_ext import LAST_RELEASE_WITH_FLOW_TENSOR, LoadOp, StoreOp
from pyopt.releases.legacy_op import LegacyOp


class FlowLoad(LegacyOp, LoadOp, name="flow.dispatch.tensor.load", until=LAST_RELEASE_WITH_FLOW_TENSOR): ...


class FlowStore(
    LegacyOp, StoreOp, name="flow.dispatch.tensor.store", until=LAST_RELEASE_WITH_FLOW_TENSOR
): ...
