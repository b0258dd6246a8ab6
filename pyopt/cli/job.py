"""The processing of one input chunk by `pyopt`: parse, run the pipeline, print."""

import sys
from collections.abc import Buffer, Iterable
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from typing import Any

from pyopt.cli.debugging import create_instruments
from pyopt.cli.printing import get_printer_options
from pyopt.cli.reporting import attach_debug_notes
from pyopt.dialects.builtin import ModuleOp
from pyopt.files import encode_chunks, write_output
from pyopt.ir import Op, PyoptError, Source
from pyopt.ir.affine import disable_term_sorting
from pyopt.reading import parse
from pyopt.writing import create_printer, encode_bytecode, get_top_level_op, iter_text_chunks
lazy from pyopt import api
lazy from pyopt.backend.llvm_ir import translate_to_llvm_ir
lazy from pyopt.backend.ptx import emit_ptx
lazy from pyopt.cli.reproducer import attach_reproducer, take_reproducer
lazy from pyopt.debugging import use_op_formatter
lazy from pyopt.passes.instrumentation import PassTimer
lazy from pyopt.passes.pipeline import PassInvocation, Pipeline, parse_pipeline

_OUTPUT_FORMATS = ("bytecode", "llvm-ir", "ptx")


class Job:
    """Processes input chunks according to `flags`, the command's options by their Python names."""

    def __init__(self, flags: dict[str, Any]) -> None:
        self.flags = flags
        if flags["emit_bytecode_version"] is not None and not flags["emit_bytecode"]:
            raise PyoptError("--emit-bytecode-version requires --emit-bytecode")
        format_flags = [
            f"--emit-{name}" for name in _OUTPUT_FORMATS if flags[f"emit_{name.replace('-', '_')}"]
        ]
        if len(format_flags) > 1:
            raise PyoptError(f"expected only one of {format_flags[0]} and {format_flags[1]}, but got both")
        if flags["emit_release"] and format_flags and not flags["emit_bytecode"]:
            raise PyoptError(f"expected only one of --emit-release and {format_flags[0]}, but got both")
        self._print_options = get_printer_options(flags)
        self.pipeline = _build_pipeline(flags)
        self.instruments = create_instruments(flags, self._format_op)
        self.timing: PassTimer | None = None
        if flags["mlir_timing"]:
            self.timing = timing = PassTimer()
            self.instruments.append(lambda invocation, op: timing.instrument(invocation.pass_info.name))
        if flags["dump_pass_pipeline"]:
            print(self.pipeline or "builtin.module()", file=sys.stderr)

    def run(self, source: Source) -> Iterable[Buffer]:
        """Process `source` and return the output in chunks, to bound the memory usage."""
        release = int(self.flags["emit_release"] or 0) or None
        module = None
        try:
            with disable_term_sorting() if release in (16, 19) else nullcontext():
                with self._time_phase("Parser"):
                    module = self._parse_source(source)
                if self.flags["verify_roundtrip"]:
                    self._check_round_trip(module)
                self._run_passes(module, source)
                with self._time_phase("Output"):
                    return self._encode_output(module, release)
        except PyoptError as error:
            attach_debug_notes(error, module, self.flags)
            raise

    def _is_unwrapped(self, module: ModuleOp) -> bool:
        """Return whether the top-level op is the only op in `module` instead of `module`."""
        return module.is_implicit and self.flags["no_implicit_module"]

    def _run_passes(self, module: ModuleOp, source: Source) -> None:
        pipeline, verify_each = self.pipeline, self.flags["verify_each"]
        if self.flags["run_reproducer"]:
            stored_pipeline, verify_each = take_reproducer(source, verify_each)
            pipeline = Pipeline(
                "builtin.module", [*stored_pipeline.entries, *(pipeline.entries if pipeline else ())]
            )
        root = get_top_level_op(module) if self._is_unwrapped(module) else module
        if pipeline is not None and root is not module:
            pipeline = pipeline.reanchor(root.name)
        path, failure_path = (
            self.flags["mlir_generate_reproducer"],
            self.flags["mlir_pass_pipeline_crash_reproducer"],
        )
        reproducer: list[bytes] = []
        if path or failure_path:
            with attach_reproducer(source, pipeline, verify_each):
                reproducer += encode_chunks(iter_text_chunks(module, unwrap=root is not module))
        if path:
            write_output(path, reproducer)
        if pipeline is None:
            return
        try:
            with use_op_formatter(self._format_nested):
                api.run_pipeline(root, pipeline, verify_each, instruments=self.instruments)
        except Exception:
            if failure_path:
                write_output(failure_path, reproducer)
            raise

    def _encode_output(self, module: ModuleOp, release: int | None) -> Iterable[Buffer]:
        if self.flags["emit_llvm_ir"]:
            return encode_chunks([translate_to_llvm_ir(module)])
        if self.flags["emit_ptx"] is not None:
            return encode_chunks([emit_ptx(module, self.flags["emit_ptx"])])
        if self.flags["emit_bytecode"]:
            return encode_bytecode(
                module,
                release,
                in_place=True,
                unwrap=self._is_unwrapped(module),
                version=self.flags["emit_bytecode_version"],
                elide_resources=self.flags["elide_resource_data_from_bytecode"],
            )
        trailer = "" if self.flags["mlir_print_local_scope"] else "\n"
        return encode_chunks(chain(self._print_module(module, release, in_place=True), [trailer]))

    def _time_phase(self, name: str) -> AbstractContextManager[None]:
        return self.timing.instrument(name) if self.timing else nullcontext()

    def _parse_source(self, source: Source) -> ModuleOp:
        return parse(source, allow_unregistered=self.flags["allow_unregistered_dialect"])

    def _print_module(
        self, module: ModuleOp, release: int | None, *, in_place: bool = False
    ) -> Iterable[str]:
        local_scope = self.flags["mlir_print_local_scope"]
        return iter_text_chunks(
            module,
            release,
            in_place=in_place,
            unwrap=self._is_unwrapped(module),
            local_scope=local_scope,
            **self._print_options,
        )

    def _format_nested(self, op: Op) -> str:
        return create_printer(local_scope=True, **self._print_options).format_nested_op(op)

    def _format_op(self, op: Op) -> str:
        if isinstance(op, ModuleOp) and op.parent is None:
            return "".join(self._print_module(op, None))
        return f"{self._format_nested(op)}\n"

    def _check_round_trip(self, module: ModuleOp) -> None:
        expected = api.to_text(module, release=22, generic=True)
        for form_name, is_generic in (("custom", False), ("generic", True)):
            reparsed_module = self._parse_source(
                Source(api.to_text(module, generic=is_generic), f"<{form_name} form>")
            )
            if api.to_text(reparsed_module, release=22, generic=True) != expected:
                raise PyoptError(
                    f"printing the {form_name} form and reading it again changes the IR", module.location
                )


def _build_pipeline(flags: dict[str, Any]) -> Pipeline | None:
    """Return the pipeline of `--pass-pipeline`, then the pass flags in `flags`, or None if it has neither."""
    passes, text = flags["passes"], flags["pass_pipeline"]
    if not passes and text is None:
        return None
    invocations = [PassInvocation(*flag.split("=", 1)) for flag in passes]
    pipeline = Pipeline("builtin.module", [*parse_pipeline(text or "").entries, *invocations])
    if (path := flags["linalg_transform_file_name"]) is not None:
        interpreter_passes = [
            invocation
            for invocation in pipeline.get_invocations()
            if "linalg-transform-file-name" in invocation.pass_info.defaults
        ]
        if not interpreter_passes:
            raise PyoptError("--linalg-transform-file-name is for the pass 'linalg-interp-transforms'")
        for invocation in interpreter_passes:
            invocation.options["linalg_transform_file_name"] = path
    return pipeline
