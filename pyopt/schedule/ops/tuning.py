"""Adapters of the `transform.tune` ops. A choice that is not resolved is a definite failure."""

from pyopt.dialects.transform.tuning import KnobOp, TuneAlternativesOp
from pyopt.ir import PyoptError, StringAttr
from pyopt.schedule import TransformResults, TransformState, applies


@applies(KnobOp)
def _apply_knob(transform_op: KnobOp, state: TransformState) -> TransformResults:
    if transform_op.selected is None:
        raise PyoptError(f"expected a 'selected' value for the knob {StringAttr(transform_op.choice_name)}")
    return [transform_op.selected]


@applies(TuneAlternativesOp)
def _apply_alternatives(transform_op: TuneAlternativesOp, state: TransformState) -> TransformResults:
    attribute, parameter = transform_op.selected_region_attr, transform_op.selected_region_param
    selections = state.get_parameters(parameter) if parameter else [attribute] if attribute else []
    if len(selections) != 1:
        raise PyoptError(
            f"expected one 'selected_region' for {StringAttr(transform_op.choice_name)},"
            f" but got {len(selections)}"
        )
    region = transform_op.regions[transform_op.get_region_index(selections[0])]
    return tuple(state.run_block(region.entry, []))
