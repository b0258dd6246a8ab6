"""torch-mlir's ops for what no linalg op expresses: scans, scatters, sorts and attention, on tensors."""

from collections.abc import Sequence

from pyopt.dialects.indexing_utils import drop_indices
from pyopt.dialects.shaped import check_same_element_type, check_same_shape_and_elements, may_have_same_shape
from pyopt.ir import (
    Body,
    FloatAttr,
    FloatType,
    Op,
    Operands,
    OptionalProperty,
    Property,
    Results,
    TensorType,
    Type,
    Value,
    get_element_type_or_self,
    get_shape,
    i1,
    i32,
)
from pyopt.ir.constraints import RANKED_TENSOR, SIGNLESS_INTEGER
from pyopt.ir.properties import BOOL, DENSE_I64_ARRAY, I64, make_attribute_codec
from pyopt.ir.traits import PURE, RECURSIVE_EFFECTS, TERMINATOR

_OPERANDS_FORMAT = (
    " (`ins` `(` $inputs^ `:` type($inputs) `)`)? `outs` `(` $inits `:` type($inits) `)`"
    " $body (`->` type($outputs)^)?"
)


class YieldOp(Op, name="tm_tensor.yield"):
    """Terminate the body of a tm_tensor op."""

    traits = PURE | TERMINATOR
    allowed_parents = ("tm_tensor.scan", "tm_tensor.scatter", "tm_tensor.sort", "tm_tensor.topk")
    values = Operands()
    format = "attr-dict ($values^ `:` type($values))?"


class TMTensorOp(Op):
    """An op that returns updated copies of its `inits`. Its `body` takes pairs of elements."""

    traits = RECURSIVE_EFFECTS
    inputs = Operands(RANKED_TENSOR)
    inits = Operands(RANKED_TENSOR)
    outputs = Results(RANKED_TENSOR)
    body = Body()

    def infer_result_types(self) -> Sequence[Type]:
        return [init.type for init in self.inits]

    def expect_signature(self, paired_tensors: Sequence[Value], yielded_type: Type | None = None) -> None:
        """Check the results, and that the body takes two elements of each of `paired_tensors`.

        It must yield `yielded_type`, which defaults to the type of those elements.
        """
        self.expect_types(self.result_types, self.infer_result_types(), "result")
        block = self.body.entry
        element_types = [get_element_type_or_self(value.type) for value in paired_tensors for _ in range(2)]
        self.expect_types(block.argument_types, element_types, "block argument")
        self.expect_terminator(block, YieldOp)
        self.expect_types(block.terminator.operand_types, [yielded_type or element_types[0]], "yielded value")


class RowOp(TMTensorOp):
    """An op that processes each row along `dimension` independently."""

    dimension = Property(I64)

    def expect_rows(self, tensors: Sequence[Value]) -> None:
        """Check that `dimension` is in range, and that `tensors` have the same shape."""
        first_type = tensors[0].type_as(TensorType)
        if not 0 <= self.dimension < first_type.rank:
            raise self.error(
                f"expected 'dimension' in the range [0, {first_type.rank}), but got {self.dimension}"
            )
        for value in tensors:
            if not may_have_same_shape(first_type, value.type):
                raise self.error(f"expected compatible shapes, but got {first_type} and {value.type}")

    def get_row_set_type(self, value: Value) -> TensorType:
        """Return the type of a tensor with one element for each row of `value`."""
        return value.type_as(TensorType).with_shape(drop_indices(get_shape(value.type), [self.dimension]))


class ScanOp(RowOp, name="tm_tensor.scan"):
    """Compute the prefix reductions of each row with `body(prefix, element)`, and return the last one too.

    A prefix starts with the row's first element if `inclusive`. Otherwise it starts with the second init,
    and excludes the element at its own index.
    """

    inclusive = Property(BOOL)
    format = "`dimension` `(` $dimension `)` `inclusive` `(` $inclusive `)` attr-dict" + _OPERANDS_FORMAT

    def verify(self) -> None:
        self.expect_count(self.inputs, 1, "input")
        self.expect_count(self.inits, 2, "init")
        source, output, accumulator = self.operands
        self.expect_rows([source, output])
        check_same_element_type(self, source.type, output.type)
        check_same_shape_and_elements(self, self.get_row_set_type(source), accumulator.type)
        self.expect_signature([source])


class SortOp(RowOp, name="tm_tensor.sort"):
    """Permute the rows of all `inits` alike. `body` returns whether its left elements may come first.

    It is a bottom-up merge sort, so it is stable if `body` returns true for equal elements.
    """

    format = "attr-dict `dimension` `(` $dimension `)`" + _OPERANDS_FORMAT

    def verify(self) -> None:
        self.expect_count(self.inputs, 0, "input")
        if not self.inits:
            raise self.error("expected at least one init, but got 0")
        self.expect_rows(self.inits)
        self.expect_signature(self.inits, i1)


class TopkOp(RowOp, name="tm_tensor.topk"):
    """Insert each element of a row and its index into the rows of the `inits`, which `body` keeps ordered.

    The last element of a row of the inits drops out. Of equal elements, the lower index comes first. An
    optional second input replaces the indices.
    """

    format = SortOp.format

    def verify(self) -> None:
        if len(self.inputs) != 2:
            self.expect_count(self.inputs, 1, "input")
        self.expect_count(self.inits, 2, "init")
        self.expect_rows(self.inputs)
        self.expect_rows(self.inits)
        check_same_shape_and_elements(self, *map(self.get_row_set_type, (self.inputs[0], self.inits[0])))
        for indices in (*self.inputs[1:], self.inits[1]):
            check_same_element_type(self, i32, indices.type)
        self.expect_signature(self.inputs[:1], i1)


class ScatterOp(TMTensorOp, name="tm_tensor.scatter"):
    """Combine each slice `updates[n]` into the init with `body(update, element)`, in the order of `n`.

    A slice spans the last dimensions of the init. `indices[n, i]` is its offset in the dimension
    `dimension_map[i]`. `unique_indices` promises that the slices do not overlap.
    """

    dimension_map = Property(DENSE_I64_ARRAY)
    unique_indices = Property(BOOL, default=True)
    format = "attr-dict `unique_indices` `(` $unique_indices `)`" + _OPERANDS_FORMAT

    def verify(self) -> None:
        self.expect_count(self.inputs, 2, "input")
        self.expect_count(self.inits, 1, "init")
        updates, indices, init = [value.type_as(TensorType) for value in self.operands]
        if not 1 <= updates.rank <= init.rank + 1:
            raise self.error(f"expected updates of rank 1 to {init.rank + 1}, but got {updates}")
        expected_indices = indices.with_shape([updates.shape[0], len(self.dimension_map)])
        if not SIGNLESS_INTEGER.accepts(indices.element_type):
            raise self.error(f"expected indices that are signless integers, but got {indices}")
        check_same_shape_and_elements(self, expected_indices, indices)
        check_same_element_type(self, updates, init)
        indexed_dims, unsliced_rank = set(self.dimension_map), init.rank + 1 - updates.rank
        if len(indexed_dims) < len(self.dimension_map) or not (
            set(range(unsliced_rank)) <= indexed_dims <= set(range(init.rank))
        ):
            raise self.error(
                f"expected 'dimension_map' to have distinct dimensions of {init}, including the first"
                f" {unsliced_rank}, but got {list(self.dimension_map)}"
            )
        self.expect_signature(self.inits)


class AttentionOp(Op, name="tm_tensor.attention"):
    """Compute `softmax(scale * query @ transpose(key) + mask) @ value` for each index of the first dimension.

    The inputs are the query, key, value and an optional mask, of which an `i1` one stands for 0 if true and
    for minus infinity if false. A row that is entirely masked has weights of 0. `scale` defaults to the
    reciprocal square root of the query's last size. The init gives only the type of the result.
    """

    traits = PURE
    inputs = Operands(RANKED_TENSOR)
    inits = Operands(RANKED_TENSOR)
    scale = OptionalProperty(make_attribute_codec("a float", FloatAttr))
    outputs = Results(RANKED_TENSOR)
    format = (
        "attr-dict `ins` `(` $inputs `:` type($inputs) `)` `outs` `(` $inits `:` type($inits) `)`"
        " `->` type($outputs)"
    )

    @property
    def mask(self) -> Value | None:
        return self.inputs[3] if len(self.inputs) == 4 else None

    def infer_result_types(self) -> Sequence[Type]:
        return [init.type for init in self.inits]

    def verify(self) -> None:
        if self.mask is None:
            self.expect_count(self.inputs, 3, "input")
        self.expect_count(self.inits, 1, "init")
        self.expect_types(self.result_types, self.infer_result_types(), "result")
        query, key, value, *masks, init = types = [operand.type_as(TensorType) for operand in self.operands]
        for tensor_type in types:
            if tensor_type.rank != 3:
                raise self.error(f"expected operands of rank 3, but got {tensor_type}")
        if not isinstance(query.element_type, FloatType):
            raise self.error(f"expected a query of floats, but got {query}")
        for tensor_type in (key, value, init):
            check_same_element_type(self, query, tensor_type)
        if masks and masks[0].element_type is not i1 and not isinstance(masks[0].element_type, FloatType):
            raise self.error(f"expected a mask of floats or i1, but got {masks[0]}")
        # Batch, query position, key position, query feature and value feature.
        operand_dims = ["bmk", "bnk", "bnv", *["bmn"] * len(masks), "bmv"]
        known_sizes: dict[str, int] = {}
        for tensor_type, dims in zip(types, operand_dims):
            for dim, (name, size) in enumerate(zip(dims, tensor_type.shape)):
                if size is not None and known_sizes.setdefault(name, size) != size:
                    raise self.error(
                        f"expected dimension {dim} of {tensor_type} to have size {known_sizes[name]}"
                    )
