"""The stated limits. Input that exceeds one is rejected immediately, with an error that names it."""

MAX_REGION_DEPTH = 500
"""Regions inside regions."""

MAX_ATTRIBUTE_DEPTH = 200
"""Types, attributes and locations inside one another."""

MAX_UNROLLED_OPS = 200_000
"""Ops that unrolling one loop may create."""

MAX_SCHEDULE_DEPTH = 200
"""Sequences of a schedule that are running inside one another, by nesting or by recursion."""

MAX_HANDLE_SIZE = 5_000_000
"""Ops, values or parameters in one handle of a schedule."""

MAX_RUN_BYTES = 2 << 30
"""Bytes in one tensor, vector or buffer of a program that is run."""

MAX_CALL_DEPTH = 200
"""Calls inside calls in a program that is run."""

MAX_CHECK_BYTES = 256 << 20
"""Bytes in one tensor, vector or buffer under `--verify-semantics`. Past it, the function is not checked."""

MAX_CHECK_STEPS = 1_000_000
"""Ops that the executor runs at a time under `--verify-semantics`. Past it, native code is needed."""

MAX_CHECK_SECONDS = 60
"""CPU seconds to compile and run one function natively under `--verify-semantics`."""

MAX_REFERENCE_SECONDS = 10
"""The same for an original that the executor cannot finish, which may be an endless loop."""

MAX_CHECK_NATIVE_BYTES = 8 << 30
"""Bytes of address space that native code may add under `--verify-semantics`, on Linux."""

MAX_INLINED_OPS = 100_000
"""Ops that one run of the inliner may copy. Moving the body of a function's only use is free."""

MAX_PATTERN_ROUNDS = 50
"""Rounds that `transform.apply_patterns` makes when it is given no limit."""

MAX_EXPRESSION_DEPTH = 1000
"""Operators inside one another in an affine expression that is read. Each term of a sum adds one."""

MAX_CONSTANT_EXPR_DEPTH = 64
"""Casts, offsets and aggregates inside one another in a constant expression that is written as LLVM IR."""

MAX_ALIAS_SIZE = 5_000_000
"""Types and attributes in what one alias stands for, with the aliases inside it written out."""

MAX_VECTOR_ELEMENTS = 1 << 16
"""Elements or rows of a vector that is taken apart, one op or value for each."""

MAX_RUN_RANK = 32
"""Dimensions of one value in a program that is run."""

MAX_UNROLLED_PIECES = 20_000
"""Rows or elements into which lowering may cut one vector op."""

MAX_SIMULATED_DEVICES = 1024
"""Devices of a grid on which the executor runs a function."""

MAX_COMPUTED_BITS = 4096
"""Bits in an integer type that is computed with. Ops on wider ones are neither folded nor run."""

MAX_PIPELINE_DEPTH = 100
"""Brackets inside one another in a pass pipeline."""

MAX_RANK = 256
"""Dimensions of a tensor, memref or vector type that is read."""

MAX_SELECTED_INITS = 5
"""The results of an argmax or the like whose reduction can be regrouped. Each one triples the analysis."""

MAX_BYTECODE_ALIGNMENT = 1 << 20
"""The alignment in bytes of a resource that is written as bytecode."""

MAX_BYTECODE_VARIABLES = 1 << 16
"""Dimensions or symbols of an affine map or integer set that is read from bytecode."""
