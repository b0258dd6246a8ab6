"""Canonicalization preserves the values of random nests of control flow and index arithmetic."""

import itertools
import math

from hypothesis import given
from hypothesis import strategies as st
from support.values import assert_preserves_values


class ControlFlowWriter:
    """Generator of random ops on `index` values. Each op builder returns its text and its results."""

    def __init__(self, rng):
        self.rng = rng
        self.names = (f"%v{name_index}" for name_index in itertools.count())

    def create_names(self, count):
        return [next(self.names) for _ in range(count)]

    def choose_values(self, live_values, count):
        return [
            self.rng.choice(live_values[-4:] if self.rng.random() < 0.6 else live_values)
            for _ in range(count)
        ]

    def build_block(self, live_values, depth, yield_count, max_op_count=2):
        """Return the text of random ops, and `yield_count` values for a terminator."""
        op_builders = [self.build_affine_apply, self.build_min_max, self.build_delinearize_chain]
        op_builders += (
            [self.build_if, self.build_if, self.build_for, self.build_while, self.build_index_switch]
            if depth
            else []
        )
        text = ""
        for _ in range(self.rng.randint(0, max_op_count)):
            statement, values = self.rng.choice(op_builders)(live_values, depth - 1)
            text, live_values = f"{text}{statement}\n", live_values + values
        return text, self.choose_values(live_values, yield_count)

    def build_region(self, live_values, depth, count):
        text, values = self.build_block(live_values, depth, count)
        return f"{{\n{text}scf.yield {format_typed_values(values)}\n}}"

    def build_affine_apply(self, live_values, depth):
        (name,), (lhs, rhs) = self.create_names(1), self.choose_values(live_values, 2)
        expr = self.rng.choice(
            ["a * 3 + b", "(a - b) floordiv 2", "a mod 5 + 1", "a ceildiv 3 - b", "a * 4 + b"]
        )
        return f"{name} = affine.apply affine_map<(a, b) -> ({expr})>({lhs}, {rhs})", [name]

    def build_min_max(self, live_values, depth):
        (name,), (lhs, rhs) = self.create_names(1), self.choose_values(live_values, 2)
        mnemonic, exprs = (
            self.rng.choice(["min", "max"]),
            self.rng.sample(["a", "b", "4", "9 - a", "a + b"], 2),
        )
        return f"{name} = affine.{mnemonic} affine_map<(a, b) -> ({', '.join(exprs)})>({lhs}, {rhs})", [name]

    def build_delinearize_chain(self, live_values, depth):
        """Delinearize one of `live_values`, linearize some results, and delinearize with another basis."""
        basis = [self.rng.choice([1, 2, 2, 4]) for _ in range(3)]
        first_results, (linearized,), (source,) = (
            self.create_names(4),
            self.create_names(1),
            self.choose_values(live_values, 1),
        )
        permutation = self.rng.choice([[0, 1, 2], [1, 2], [0, 1], [2, 0, 1], [1, 0]])
        sizes = [basis[index] for index in permutation]
        other = self.rng.choice([sizes[1:], [2], [2, 2], [math.prod(sizes[1:])], [3, sizes[-1]]])
        second = self.create_names(len(other) + 1)
        basis_text = format_basis(sizes[self.rng.randint(0, 1) :])
        text = f"""
            {", ".join(first_results)} = affine.delinearize_index {source} into {format_basis(basis)}
              : {format_index_types(first_results)}
            {linearized} = affine.linearize_index {self.rng.choice(["disjoint", ""])}
                [{", ".join([first_results[index + 1] for index in permutation])}] by {basis_text} : index
            {", ".join(second)} = affine.delinearize_index {linearized} into {format_basis(other)}
              : {format_index_types(second)}"""
        return text, [*first_results, linearized, *second]

    def build_if(self, live_values, depth):
        results, condition = (
            self.create_names(self.rng.randint(1, 2)),
            self.rng.choice(["%p", "%p", "%q", "%not_p", "%true"]),
        )
        then_region, else_region = [self.build_region(live_values, depth, len(results)) for _ in range(2)]
        return (
            (
                f"{', '.join(results)} = scf.if {condition}"
                f" -> ({format_index_types(results)}) {then_region} else {else_region}"
            ),
            results,
        )

    def build_index_switch(self, live_values, depth):
        (result,), (selector,) = self.create_names(1), self.choose_values(live_values, 1)
        case_region, default_region = [self.build_region(live_values, depth, 1) for _ in range(2)]
        return (
            f"{result} = scf.index_switch {selector} -> index case 1 {case_region} default {default_region}",
            [result],
        )

    def build_for(self, live_values, depth):
        iter_arg_count = self.rng.randint(1, 3)
        results, arguments, (counter,) = (
            self.create_names(iter_arg_count),
            self.create_names(iter_arg_count),
            self.create_names(1),
        )
        iter_args = ", ".join(
            [
                f"{iter_arg} = {init_value}"
                for iter_arg, init_value in zip(arguments, self.choose_values(live_values, iter_arg_count))
            ]
        )
        end, body = (
            self.rng.choice(["%c0", "%c1", "%c3", "%n"]),
            self.build_region([*live_values, counter, *arguments], depth, iter_arg_count),
        )
        header = (
            f"{counter} = %c0 to {end} step %c1 iter_args({iter_args}) -> ({format_index_types(results)})"
        )
        return f"{', '.join(results)} = scf.for {header} {body}", results

    def build_while(self, live_values, depth):
        results, before, after_arguments, (condition, next_counter, guarded_value) = [
            self.create_names(3) for _ in range(4)
        ]
        first, second = self.choose_values(live_values, 2)
        text, values = self.build_block(live_values + before, depth, 2)
        forwarded_values = [before[0], *self.rng.choice([values, before[:0:-1], [guarded_value, values[0]]])]
        guard = (
            f"{self.build_region(live_values + before, depth, 1)} else {{ scf.yield {before[1]} : index }}"
        )
        after_body, yielded_values = self.build_block(live_values + after_arguments, depth, 2)
        return (
            f"""{", ".join(results)} = scf.while
              ({before[0]} = %c0, {before[1]} = {first}, {before[2]} = {second})
              : ({format_index_types(before)}) -> ({format_index_types(results)}) {{
            {text}{condition} = arith.cmpi slt, {before[0]}, %n : index
            {guarded_value} = scf.if {condition} -> index {guard}
            scf.condition({condition}) {format_typed_values(forwarded_values)}
          }} do {{
          ^bb0({", ".join([f"{name}: index" for name in after_arguments])}):
            {after_body}{next_counter} = arith.addi {after_arguments[0]}, %c1 : index
            scf.yield {format_typed_values([next_counter, *yielded_values])}
          }}""",
            results,
        )


def format_index_types(values):
    return ", ".join(["index"] * len(values))


def format_typed_values(values):
    return f"{', '.join(values)} : {format_index_types(values)}"


def format_basis(sizes):
    return f"({', '.join(map(str, sizes))})"


@given(st.randoms(use_true_random=True), st.sampled_from(["canonicalize", "scf-for-loop-canonicalization"]))
def test_canonicalization_preserves_control_flow_values(rng, last_pass):
    body, values = ControlFlowWriter(rng).build_block(["%c0", "%c1", "%n", "%x", "%y"], 2, 4, max_op_count=5)
    text = f"""
      func.func @f(%p: i1, %q: i1, %n: index, %x: index, %y: index) -> ({format_index_types(values)}) {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c3 = arith.constant 3 : index
        %true = arith.constant true
        %not_p = arith.xori %p, %true : i1
        {body}return {format_typed_values(values)}
      }}"""
    for condition in (False, True):
        inputs = [condition, rng.random() < 0.5, rng.randint(0, 3), rng.randint(-20, 20), rng.randint(0, 9)]
        assert_preserves_values(text, f"loop-invariant-code-motion,{last_pass}", inputs=inputs)
