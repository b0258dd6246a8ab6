"""The entry points of vectorization: for one op, and for all ops nested in a function."""

from pyopt.analysis.value_bounds import is_less_or_equal
from pyopt.dialects import vector
from pyopt.interfaces.vectorization import VectorizationInterface, VectorizeOptions
from pyopt.ir import Op, TransformError
from pyopt.ir.traits import ISOLATED
from pyopt.rewrite import Pattern, PatternSet, Rewriter
from pyopt.rewrite.greedy import apply_patterns
from pyopt.rewrite.patterns import get_canonicalization_patterns
from pyopt.transforms.linalg.pad_decomposition import decompose_pad
from pyopt.transforms.linalg.vectorization.guards import find_unproven_limits, guard_vector_code
from pyopt.transforms.linalg.vectorization.pads import PAD_VECTORIZATION_PATTERNS
from pyopt.transforms.vector.masks import fold_step_to_constant
from pyopt.transforms.vector.reduction_to_contract import FOLD_EXTENSIONS, REDUCTION_TO_CONTRACT
from pyopt.transforms.vector.sinking import SINK_VECTOR_OPS
from pyopt.transforms.vector.slice_folding import FOLD_SLICES_INTO_TRANSFERS
from pyopt.transforms.vector.transfer_maps import LOWER_PERMUTATION_MAPS
lazy from pyopt.transforms.utils.op_lists import iter_ops_between

_DEFAULTS = VectorizeOptions()


def vectorize(op: Op, rewriter: Rewriter, options: VectorizeOptions = _DEFAULTS) -> None:
    """Replace `op`, which must implement `VectorizationInterface`, with vector code.

        %r = linalg.add ins(%a, %b) outs(%c) -> tensor<?xf32>

    becomes, for the vector size 8,

        %m = vector.create_mask (tensor.dim %a, 0) : vector<8xi1>
        %x = vector.mask %m { vector.transfer_read %a[0] }
        %y = vector.mask %m { vector.transfer_read %b[0] }
        %r = vector.mask %m { vector.transfer_write (arith.addf %x, %y), %c[0] }

    Unless each dynamic size provably fits its vector size, an `scf.if` chooses between this and `op`.
    """
    model = VectorizationInterface.get(op)
    if model is None:
        raise TransformError(f"'{op.name}' does not implement VectorizationInterface")
    previous_op = op.previous
    results = model.vectorize(rewriter.before(op), options)
    unproven_limits = find_unproven_limits(model.get_bounded_sizes(options), options.dims)
    possibly_empty_dims = [dim for dim in model.get_nonempty_dims() if not is_less_or_equal(1, dim)]
    if unproven_limits or possibly_empty_dims:
        vector_ops = list(iter_ops_between(op, previous_op, backward=True))[::-1]
        guard_vector_code(op, vector_ops, results, unproven_limits, possibly_empty_dims, rewriter)
    else:
        rewriter.replace(op, results)


def vectorize_children(
    root: Op,
    rewriter: Rewriter,
    options: VectorizeOptions = _DEFAULTS,
    *,
    pads: bool = False,
    tensor_copies: bool = True,
    fold_slices: bool = True,
    form_contractions: bool = True,
    lower_permutations: bool = True,
    fold_extensions: bool = False,
) -> None:
    """Vectorize each vectorizable op of static shape in `root`, and apply the cleanup patterns.

    `pads` adds `tensor.pad`, and `tensor_copies` packs, unpacks and `tensor.insert_slice`. `fold_slices`
    folds `tensor.extract_slice` and `tensor.insert_slice` into transfers.
    """
    if not root.traits & ISOLATED:
        raise TransformError(
            f"expected a target that is isolated from above, such as a function, but got '{root.name}'"
        )

    def vectorize_if_possible(op: Op, rewriter: Rewriter) -> bool:
        model = VectorizationInterface.get(op)
        if model is None or (model.is_tensor_copy and not tensor_copies):
            return False
        try:
            vectorize(op, rewriter, options._replace(dims=()))
        except TransformError:
            return False
        return True

    vectorize_pattern = Pattern((Op,), vectorize_if_possible)
    vectorize_pattern.applies_to_scalars = False
    patterns = PatternSet(vectorize_pattern, fold_step_to_constant)
    for is_enabled, extra_patterns in (
        (lower_permutations, LOWER_PERMUTATION_MAPS),
        (form_contractions, REDUCTION_TO_CONTRACT),
        (True, SINK_VECTOR_OPS),
        (True, PatternSet(*get_canonicalization_patterns(vector.TransferReadOp, vector.TransferWriteOp))),
        (fold_slices, FOLD_SLICES_INTO_TRANSFERS),
        (fold_extensions, FOLD_EXTENSIONS),
        (pads, PAD_VECTORIZATION_PATTERNS + PatternSet(decompose_pad)),
    ):
        if is_enabled:
            patterns += extra_patterns
    apply_patterns(root, patterns, rewriter)
