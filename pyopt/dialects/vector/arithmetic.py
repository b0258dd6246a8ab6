"""Vector multiplication, contraction and reduction ops."""

from collections.abc import Sequence

from pyopt.dialects.arith import FASTMATH_CLAUSE, FastMathOp
from pyopt.dialects.indexing_utils import make_iterator_types_codec
from pyopt.dialects.shaped import check_same_element_type
from pyopt.dialects.vector.common import (
    COMBINING_KIND,
    RANKED_VECTOR,
    Dim,
    Maskable,
    check_combining_kind,
    get_vector_dims,
    get_vector_type,
    make_vector_or_scalar_type,
    make_vector_type,
)
from pyopt.ir import (
    ArrayAttr,
    Attribute,
    DictionaryAttr,
    IntegerType,
    Op,
    Operand,
    OptionalOperand,
    ParseError,
    Property,
    Result,
    StringAttr,
    Type,
    VectorType,
    get_element_type_or_self,
    i1,
)
from pyopt.ir.constraints import FLOAT, VECTOR
from pyopt.ir.properties import (
    AFFINE_MAP,
    BOOL,
    DENSE_I64_ARRAY,
    I64,
    make_array_codec,
)
from pyopt.ir.traits import ELEMENTWISE, PURE, SPECULATABLE
from pyopt.syntax import Fields, Printer, builds, prints


class FMAOp(Op, name="vector.fma"):
    """Compute an elementwise fused multiply-add."""

    traits = PURE | SPECULATABLE | ELEMENTWISE
    lhs = Operand(VECTOR.with_element_constraint(FLOAT))
    rhs = Operand(like="lhs")
    acc = Operand(like="lhs")
    result = Result(like="lhs")
    format = "$lhs `,` $rhs `,` $acc attr-dict `:` type($lhs)"


class ReductionOp(Maskable, FastMathOp, name="vector.reduction"):
    """Reduce `vector` to a scalar with the combining `kind`."""

    traits = PURE | SPECULATABLE
    kind = Property(COMBINING_KIND)
    vector = Operand(VECTOR)
    acc = OptionalOperand(like="result")
    result = Result(like="vector", via=get_element_type_or_self)
    format = (
        f"$kind `,` $vector (`,` $acc^)? {FASTMATH_CLAUSE} attr-dict `:` type($vector) `into` type($result)"
    )

    def get_expected_mask_type(self) -> VectorType:
        return get_vector_type(self.vector).with_element_type(i1)

    def verify(self) -> None:
        if get_vector_type(self.vector).rank > 1:
            raise self.error(
                f"expected a vector of rank 0 or 1, but got {self.vector.type}; use 'vector.multi_reduction'"
            )
        check_combining_kind(self, self.kind, self.result.type)


class MultiDimReductionOp(Maskable, name="vector.multi_reduction"):
    """Reduce `source` along `reduction_dims` with the combining `kind`."""

    traits = PURE | SPECULATABLE
    kind = Property(COMBINING_KIND)
    source = Operand(RANKED_VECTOR)
    acc = Operand()
    reduction_dims = Property(DENSE_I64_ARRAY)
    result = Result(like="acc")
    format = "$kind `,` $source `,` $acc attr-dict $reduction_dims `:` type($source) `to` type($result)"

    def get_expected_mask_type(self) -> VectorType:
        return get_vector_type(self.source).with_element_type(i1)

    def verify(self) -> None:
        rank, dims = get_vector_type(self.source).rank, list(self.reduction_dims)
        if len(set(dims)) != len(dims) or not all(0 <= dim < rank for dim in dims):
            raise self.error(f"expected distinct 'reduction_dims' in the range [0, {rank}), but got {dims}")
        result_dims = [
            dim
            for dim_index, dim in enumerate(get_vector_dims(self.source.type))
            if dim_index not in self.reduction_dims
        ]
        self.expect_types(
            self.result_types,
            [make_vector_or_scalar_type(result_dims, get_element_type_or_self(self.source.type))],
            "result",
        )
        check_combining_kind(self, self.kind, get_element_type_or_self(self.source.type))


class ScanOp(Op, name="vector.scan"):
    """Compute the prefix reduction of `source` along `reduction_dim`."""

    traits = PURE | SPECULATABLE
    kind = Property(COMBINING_KIND)
    source = Operand(RANKED_VECTOR)
    initial_value = Operand(VECTOR)
    reduction_dim = Property(I64)
    inclusive = Property(BOOL)
    dest = Result(like="source")
    accumulated_value = Result(like="initial_value")
    format = "$kind `,` $source `,` $initial_value attr-dict `:` type($source) `,` type($initial_value)"

    def get_asm_result_names(self) -> Sequence[str]:
        return "dest", "accumulated_value"

    def verify(self) -> None:
        shape, dim = get_vector_type(self.source).shape, self.reduction_dim
        if not 0 <= dim < len(shape):
            raise self.error(f"expected 'reduction_dim' in the range [0, {len(shape)}), but got {dim}")
        if get_vector_type(self.initial_value).shape != shape[:dim] + shape[dim + 1 :]:
            raise self.error(
                f"expected 'initial_value' to have the shape {list(shape[:dim] + shape[dim + 1 :])}, "
                f"but got {self.initial_value.type}"
            )
        check_same_element_type(self, self.source.type, self.initial_value.type)
        check_combining_kind(self, self.kind, get_element_type_or_self(self.source.type))


class OuterProductOp(Maskable, name="vector.outerproduct"):
    """Compute the outer product of `lhs` and `rhs`; with a scalar `rhs`, `lhs * rhs + acc`."""

    traits = PURE | SPECULATABLE
    lhs = Operand(RANKED_VECTOR)
    rhs = Operand()
    acc = OptionalOperand(like="result")
    kind = Property(COMBINING_KIND, default="add")
    result = Result(RANKED_VECTOR)
    format = "$lhs `,` $rhs (`,` $acc^)? `` custom<vector_kind_attributes> `:` type($lhs) `,` type($rhs)"

    def get_expected_mask_type(self) -> VectorType:
        return get_vector_type(self.result).with_element_type(i1)

    def infer_result_types(self) -> Sequence[Type]:
        return [
            make_vector_type(
                get_vector_dims(self.lhs.type) + get_vector_dims(self.rhs.type),
                get_element_type_or_self(self.lhs.type),
            )
        ]

    def verify(self) -> None:
        check_same_element_type(self, self.lhs.type, self.rhs.type)
        lhs_dims, rhs_dims = get_vector_dims(self.lhs.type), get_vector_dims(self.rhs.type)
        if len(lhs_dims) != 1 or len(rhs_dims) != VECTOR.accepts(self.rhs.type):
            raise self.error(
                f"expected a 1-D 'lhs' and a 1-D or scalar 'rhs', but got {self.lhs.type} and {self.rhs.type}"
            )
        if rhs_dims and lhs_dims[0][1] and not rhs_dims[0][1]:
            raise self.error(f"expected 'rhs' to be scalable like 'lhs', but got {self.rhs.type}")
        self.expect_types(self.result_types, self.infer_result_types(), "result")
        check_combining_kind(self, self.kind, get_element_type_or_self(self.lhs.type))


@builds("vector_kind_attributes")
def _build_kind_attributes(attributes: object) -> Fields:
    return {"attributes": attributes}


@prints("vector_kind_attributes")
def _print_kind_attributes(printer: Printer, op: OuterProductOp) -> str:
    kind_attr = op.declaration.property_by_key["kind"].codec.encode(op.kind)
    return printer.format_dictionary(
        op.attributes | ({"kind": kind_attr} if op.acc or op.kind != "add" else {})
    )


class ContractionOp(Maskable, name="vector.contract"):
    """Contract `lhs` and `rhs` into `acc` according to `indexing_maps` and `iterator_types`."""

    traits = PURE | SPECULATABLE
    lhs = Operand(RANKED_VECTOR)
    rhs = Operand(RANKED_VECTOR)
    acc = Operand()
    indexing_maps = Property(make_array_codec(AFFINE_MAP))
    iterator_types = Property(make_iterator_types_codec("#vector.iterator_type<"))
    kind = Property(COMBINING_KIND, default="add")
    result = Result(like="acc")
    format = (
        "custom<vector_contract_traits> $lhs `,` $rhs `,` $acc `` custom<vector_other_attributes>"
        " `:` type($lhs) `,` type($rhs) `` custom<vector_accumulator_type>(type($acc)) `into` type($result)"
    )

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        fields["attributes"] = fields["traits"] | (fields["attributes"] or {})

    def get_loop_dims(self) -> list[Dim]:
        dim_by_loop = {
            loop: dim
            for indexing_map, operand in zip(self.indexing_maps, self.operands[:2])
            for loop, dim in zip(indexing_map.dim_positions, get_vector_dims(operand.type))
        }
        return [dim_by_loop[loop] for loop in range(len(self.iterator_types))]

    def get_expected_mask_type(self) -> VectorType:
        return make_vector_type(self.get_loop_dims(), i1)

    def verify(self) -> None:
        check_same_element_type(self, self.lhs.type, self.rhs.type)
        if (
            isinstance(element_type := get_element_type_or_self(self.lhs.type), IntegerType)
            and element_type.signedness
        ):
            raise self.error(f"expected a signless integer element type, but got {element_type}")
        self.expect_count(self.indexing_maps, 3, "indexing map")
        loop_count = len(self.iterator_types)
        for map_index, (indexing_map, operand) in enumerate(zip(self.indexing_maps, self.operands)):
            if not indexing_map.is_projected_permutation or (
                indexing_map.dim_count,
                len(indexing_map.results),
            ) != (
                loop_count,
                len(get_vector_dims(operand.type)),
            ):
                raise self.error(
                    f"expected indexing map #{map_index} to be a projected permutation of "
                    f"{loop_count} loops with one "
                    f"result per dimension of {operand.type}, but got {indexing_map}"
                )
        lhs_dims, rhs_dims, result = [set(indexing_map.dim_positions) for indexing_map in self.indexing_maps]
        if len(lhs_dims | rhs_dims) != loop_count:
            raise self.error(
                f"expected all {loop_count} loops to index 'lhs' or 'rhs', but got {len(lhs_dims | rhs_dims)}"
            )
        reduction_loops = {
            loop for loop, iterator_type in enumerate(self.iterator_types) if iterator_type == "reduction"
        }
        if not reduction_loops & lhs_dims & rhs_dims or reduction_loops & result:
            raise self.error(
                "expected a reduction loop that indexes 'lhs' and 'rhs', and none that indexes the "
                f"result, but got the reduction loops {sorted(reduction_loops)}"
            )
        dims = self.get_loop_dims()
        for indexing_map, operand in zip(self.indexing_maps, self.operands):
            expected_type = make_vector_or_scalar_type(
                [dims[loop or 0] for loop in indexing_map.dim_positions],
                get_element_type_or_self(operand.type),
            )
            if operand.type is not expected_type:
                raise self.error(
                    f"expected the operand type {expected_type} from the loop sizes, but got {operand.type}"
                )
        check_combining_kind(self, self.kind, get_element_type_or_self(self.result.type))


@builds("vector_contract_traits")
def _build_traits(traits: Attribute) -> Fields:
    if not isinstance(traits, DictionaryAttr):
        raise ParseError(f"expected a dictionary with 'indexing_maps' and 'iterator_types', but got {traits}")
    return {"traits": traits.entries}


@prints("vector_contract_traits")
def _print_traits(printer: Printer, op: ContractionOp) -> str:
    traits = {
        "indexing_maps": ArrayAttr(op.indexing_maps),
        "iterator_types": ArrayAttr(map(StringAttr, op.iterator_types)),
        "kind": op.declaration.property_by_key["kind"].codec.encode(op.kind),
    }
    return printer.format_dictionary(traits).lstrip()


builds("vector_other_attributes")(_build_kind_attributes)
prints("vector_other_attributes")(lambda printer, op: printer.format_dictionary(op.attributes))
builds("vector_accumulator_type")(lambda acc_type: acc_type)
prints("vector_accumulator_type")(lambda printer, acc_type: "")
