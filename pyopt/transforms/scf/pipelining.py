"""Software pipelining of `scf.for`."""

from collections.abc import Callable
from functools import partial
from itertools import product

from pyopt.analysis.memory_dependences import MAX_ACCESS_PAIRS, DependenceChecker, collect_accesses
from pyopt.dialects import arith
from pyopt.dialects.scf import ForOp
from pyopt.ir import Op, TransformError, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.memref.allocas import find_allocas
from pyopt.transforms.scf.splitting import (
    check_cloned_op_count,
    create_induction_constant,
    get_constant_range,
)
from pyopt.transforms.scf.versioning import guard_with_overlap_check

_OPS_WITH_AFFINE_OPERANDS = ("affine.for", "affine.if", "affine.load", "affine.parallel", "affine.store")


def pipeline_loop(
    loop: ForOp, rewriter: Rewriter, iteration_interval: int = 1, read_latency: int = 10
) -> ForOp:
    """Overlap the iterations of `loop`, and return the steady-state loop.

        scf.for %i = 0 to 8 { g(f(%i)) }

    becomes

        %0 = f(0)
        %1 = scf.for %i = 0 to 7 iter_args(%x = %0) { %y = f(%i + 1); g(%x); yield %y }
        g(%1)

    An iteration starts every `iteration_interval` cycles. A `vector.transfer_read` takes `read_latency`
    cycles, and any other op one. If the memrefs overlap, a run-time check selects the original loop.
    """
    if iteration_interval < 1 or read_latency < 0:
        raise TransformError(
            "expected a positive 'iteration_interval' and a nonnegative 'read_latency', "
            f"but got {iteration_interval} and {read_latency}",
            loop.location,
        )
    if (iteration_range := get_constant_range(loop)) is None:
        raise TransformError(
            "expected constant bounds and a constant step to pipeline"
            ", but got (lower bound, upper bound, step) ="
            f" ({', '.join(str(value.constant or '?') for value in loop.operands[:3])})",
            loop.location,
        )
    if find_allocas(loop.region) or any(
        op.name in _OPS_WITH_AFFINE_OPERANDS for op in loop.walk_materialized()
    ):
        raise TransformError("cannot pipeline stack allocations, or affine loops and accesses", loop.location)
    if any(value.op is None and loop.contains(value) for value in loop.yielded):
        raise TransformError("cannot pipeline a loop that yields one of its block arguments", loop.location)
    pipeline = _Pipeline(loop, iteration_range, iteration_interval, read_latency)
    if pipeline.last_stage == 0:
        return loop
    if pipeline.last_stage > pipeline.trip_count:
        message = f"expected at least {pipeline.last_stage} iterations, but got {pipeline.trip_count}"
        raise TransformError(message, loop.location)
    check_cloned_op_count(loop, pipeline.last_stage + 1)
    pipeline.check_recurrences()
    checker = DependenceChecker(loop, guarded_loop=loop)
    pipeline.check_memory_dependences(checker)
    guard_with_overlap_check(loop, checker.assumed_disjoint.values(), rewriter)
    return pipeline.replace_loop(rewriter.before(loop))


class _Pipeline:
    """A modulo schedule of `loop`: time step `t` runs each op for iteration `t - stage`."""

    def __init__(self, loop: ForOp, iterations: range, interval: int, read_latency: int) -> None:
        self.loop, self.iterations = loop, iterations
        self.trip_count = max(-((iterations.start - iterations.stop) // iterations.step), 0)
        self.used_values = {op: op.get_used_values() for op in loop.body.body_ops}
        read_latency = min(read_latency, max(self.trip_count - 1, 0))
        cycles: dict[Op, int] = {}
        for op, values in self.used_values.items():
            producers = [value.op for value in values if value.op is not None and value.op in cycles]
            cycles[op] = max(
                [
                    cycles[producer] + (read_latency if producer.name == "vector.transfer_read" else 1)
                    for producer in producers
                ],
                default=0,
            )
        self.stages = {
            op: cycles[op] // interval for op in sorted(cycles, key=lambda op: cycles[op] % interval)
        }
        """The stage of each op, in the order in which one time step runs the ops."""
        self.positions = {op: position for position, op in enumerate(self.stages)}
        self.last_stage = max(self.stages.values(), default=0)
        self.yielded = dict(zip(loop.iter_args, loop.yielded))
        self.value_stages = {result: stage for op, stage in self.stages.items() for result in op.results}
        # An iter arg is available as soon as the previous iteration has computed it.
        self.value_stages |= {
            iter_arg: self.value_stages.get(value, 0) - 1 for iter_arg, value in self.yielded.items()
        }
        self.instances: dict[tuple[Value, int], Value] = {}
        """The copy, outside the steady-state loop, of each value in each iteration."""

    def check_recurrences(self) -> None:
        """Raise `TransformError` if an op is scheduled before the previous iteration computes its operand."""
        for op, stage in self.stages.items():
            for value in self.used_values[op]:
                producer = self.yielded[value].op if value in self.yielded else None
                if producer in self.stages and (stage, self.positions[op]) <= (
                    self.value_stages[value],
                    self.positions[producer],
                ):
                    message = f"'{op.name}' would use an iter arg too early; increase 'iteration_interval'"
                    raise TransformError(message, op.location)

    def check_memory_dependences(self, checker: DependenceChecker) -> None:
        """Raise `TransformError` if the schedule may reorder two accesses that conflict per `checker`."""
        accesses = {op: op_accesses for op in self.stages if (op_accesses := collect_accesses([op]))}
        if not any(access.is_write for op_accesses in accesses.values() for access in op_accesses):
            return
        if (pair_count := sum(map(len, accesses.values())) ** 2) > MAX_ACCESS_PAIRS:
            message = f"expected at most {MAX_ACCESS_PAIRS} pairs of memory accesses, but got {pair_count}"
            raise TransformError(message, self.loop.location)
        for early, late in product(accesses, repeat=2):
            stage, position, late_time = (
                self.stages[early],
                self.positions[early],
                (self.stages[late], self.positions[late]),
            )
            is_reordered_within_iteration = (stage, position) < late_time and late.is_before_in_block(early)
            is_reordered_across_iterations = (stage + 1, position) < late_time
            if (
                is_reordered_within_iteration and checker.has_dependence(accesses[early], accesses[late])
            ) or (
                is_reordered_across_iterations
                and checker.has_dependence(accesses[early], accesses[late], (self.loop, self.loop))
            ):
                message = f"pipelining would move '{early.name}' before a conflicting '{late.name}'"
                raise TransformError(message, early.location)

    def replace_loop(self, builder: Rewriter) -> ForOp:
        """Replace the loop by a prologue, a steady-state loop and an epilogue. Return the new loop."""
        loop = self.loop
        self.instances |= {(iter_arg, 0): init for iter_arg, init in zip(loop.iter_args, loop.inits)}
        self._create_time_steps(builder, range(self.last_stage))
        carried_values = self._get_carried_values()
        inits = [
            self._get_instance(builder, self.last_stage - age - self.value_stages[value], value)
            for value, age in carried_values
        ]
        kernel_end = self.iterations.start + (self.trip_count - self.last_stage) * self.iterations.step
        kernel = ForOp.build(
            loop.lower_bound, create_induction_constant(builder, loop, kernel_end), loop.step, inits
        )
        kernel.set_fields(unsigned_cmp=loop.unsigned_cmp)
        builder.insert(kernel)
        self._create_kernel_body(builder.before(kernel.body.terminator), kernel, carried_values)
        for (value, age), result in zip(carried_values, kernel.results):
            self.instances[value, self.trip_count - age - self.value_stages[value]] = result
        self._create_time_steps(builder, range(self.trip_count, self.trip_count + self.last_stage))
        results = [self._get_instance(builder, self.trip_count, iter_arg) for iter_arg in loop.iter_args]
        builder.replace(loop, results, replacement_op=kernel)
        return kernel

    def _get_carried_values(self) -> list[tuple[Value, int]]:
        """Return each value that the steady-state loop carries, with its age in time steps."""
        lifetimes = {iter_arg: 1 for iter_arg in self.yielded if self.value_stages[iter_arg] < 0}
        for op, stage in self.stages.items():
            for value in filter(self.value_stages.__contains__, self.used_values[op]):
                lifetimes[value] = max(lifetimes.get(value, 0), stage - self.value_stages[value])
        return [(value, age) for value, lifetime in lifetimes.items() for age in range(1, lifetime + 1)]

    def _get_instance(self, builder: Rewriter, iteration: int, value: Value) -> Value:
        if (value, iteration) in self.instances:
            return self.instances[value, iteration]
        if value is self.loop.induction_variable:
            constant = create_induction_constant(builder, self.loop, self.iterations[iteration])
            return self.instances.setdefault((value, iteration), constant)
        return (
            self._get_instance(builder, iteration - 1, self.yielded[value])
            if value in self.yielded
            else value
        )

    def _clone_op(self, builder: Rewriter, op: Op, get_operand: Callable[[Value], Value]) -> Op:
        return builder.clone(op, {value: get_operand(value) for value in self.used_values[op]})

    def _create_time_steps(self, builder: Rewriter, time_steps: range) -> None:
        for time_step, (op, stage) in product(time_steps, self.stages.items()):
            if 0 <= (iteration := time_step - stage) < self.trip_count:
                cloned_op = self._clone_op(builder, op, partial(self._get_instance, builder, iteration))
                self.instances |= {
                    (old_result, iteration): new_result
                    for old_result, new_result in zip(op.results, cloned_op.results)
                }

    def _create_kernel_body(self, builder: Rewriter, kernel: ForOp, carried: list[tuple[Value, int]]) -> None:
        versions = dict(zip(carried, kernel.iter_args))
        indices = {self.last_stage: kernel.induction_variable}

        def get_version(value: Value, age: int) -> Value:
            value = self.yielded.get(value, value) if age == 0 else value
            return versions.get((value, age), value)

        def get_operand(stage: int, value: Value) -> Value:
            if value is not self.loop.induction_variable:
                return get_version(value, stage - self.value_stages.get(value, stage))
            if stage not in indices:
                offset = create_induction_constant(
                    builder, kernel, (self.last_stage - stage) * self.iterations.step
                )
                indices[stage] = builder.value(arith.AddIOp(kernel.induction_variable, offset))
            return indices[stage]

        for op, stage in self.stages.items():
            cloned_op = self._clone_op(builder, op, partial(get_operand, stage))
            versions |= {
                (old_result, 0): new_result for old_result, new_result in zip(op.results, cloned_op.results)
            }
        builder.set_operands(kernel.body.terminator, [get_version(value, age - 1) for value, age in carried])
