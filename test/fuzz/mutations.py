"""Mutates lit tests, as text and as bytecode, and runs each mutant with a pipeline from its RUN lines.

cd test; python -m fuzz.mutations COUNT [SEED [DIRECTORY...]]

Prints a mutant for each kind of failure. Each DIRECTORY adds its lit tests to those of the project.
"""

import random
import re
import shlex
import signal
import sys
import traceback
from collections import Counter
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from fuzz.mutants import mutate_bytes, mutate_text, parse_text

import pyopt
from pyopt.ir.diagnostics import handle_diagnostics
from pyopt.passes.pipeline import parse_pipeline
from pyopt.passes.registry import get_registered_passes

ROOT = Path(__file__).parents[2]
CPU_TIMEOUT_SECONDS = 10
MAX_FRAGMENT_LENGTH = 12_000
DIALECTS = ["affine", "bufferization", "gpu", "linalg", "llvm", "shard", "tosa", "transform", "vector"]
GENERAL_PIPELINES = [
    "canonicalize,cse",
    "inline,loop-invariant-code-motion,canonicalize",
    "linalg-generalize-named-ops,linalg-fuse-elementwise-ops",
    "one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops",
    "convert-vector-to-llvm,expand-strided-metadata,lower-affine,convert-scf-to-cf,convert-to-llvm",
    "func.func(sharding-propagation,shard-partition),canonicalize",
]


@cache
def load_corpus(*directories):
    """Return the `(pipelines, fragment)` pairs of the project's lit tests and of those in `directories`."""
    paths = [*ROOT.glob("test/**/*.mlir"), *ROOT.glob("examples/*.mlir")]
    paths += [path for directory in directories for path in Path(directory).rglob("*.mlir")]
    return [
        fragment for path in sorted(paths) for fragment in split_lit_test(path.read_text(errors="replace"))
    ]


def group_by_dialect(corpus):
    """Return the entries of `corpus` that use each of `DIALECTS`, so that rare ones are sampled as often."""
    groups = {dialect: [entry for entry in corpus if f"{dialect}." in entry[1]] for dialect in DIALECTS}
    return {"any": corpus} | {dialect: entries for dialect, entries in groups.items() if entries}


def split_lit_test(text):
    """Yield `(pipelines, fragment)` for small fragments of the lit test `text` and its RUN pipelines."""
    text = text.replace("\\\n// RUN:", "")
    commands = re.findall(r"RUN: (?:not )?(?:pyopt|mlir-opt) ([^|\n]*)", text)
    pipelines = [extract_pipeline(shlex.split(command)) for command in commands if "-plugin" not in command]
    pipelines = [pipeline for pipeline in pipelines if is_pipeline(pipeline)]
    for chunk in text.split("// -----") if pipelines else ():
        chunk = re.sub(r"\n\s*\n", "\n", re.sub(r"//.*", "", chunk))
        preamble, *functions = re.split(r"^(?=func\.func @)", chunk, flags=re.M)
        is_indivisible = "transform." in chunk or "call " in chunk or not functions
        for fragment in [chunk] if is_indivisible else [preamble + function for function in functions]:
            if 0 < len(fragment.strip()) < MAX_FRAGMENT_LENGTH:
                yield pipelines, fragment


def extract_pipeline(arguments):
    flags = [argument.lstrip("-").partition("=")[::2] for argument in arguments if argument.startswith("-")]
    passes = [
        f"{name}{{{options}}}"
        for name, options in flags
        if name in get_registered_passes() and "%" not in options
    ]
    return dict(flags).get("pass-pipeline") or ",".join(passes)


def is_pipeline(text):
    try:
        return "view-op-graph" not in str(parse_pipeline(text))
    except pyopt.PyoptError:
        return False


def find_failure(pipeline, text, release=None, counts=None):
    """Run `pipeline` on `text`, a `str` or bytecode, and count the stages that it passes in `counts`.

    Return `None` for valid output or a located error, else the failure.
    """
    stage, counts = "input", Counter() if counts is None else counts
    try:
        with limit_cpu_time(), handle_diagnostics(lambda diagnostic: None):
            module = parse_text(text)
            counts["parsed"] += 1
            pyopt.run_pipeline(module, pipeline)
            counts["transformed"] += 1
            write = pyopt.to_bytecode if isinstance(text, bytes) else pyopt.to_text
            output = write(module, release=release)
            stage = "output"
            parse_text(output)
    except pyopt.PyoptError as error:
        diagnostic = error.diagnostic
        normalized_message = re.sub(r"[0-9]+|<.*", "", diagnostic.message)
        if stage == "output" or any("was valid before" in note.message for note in diagnostic.notes):
            return f"invalid output: {normalized_message}"
        return None if diagnostic.location.source else f"no location: {normalized_message}"
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "pyopt/" in frame.filename]
        locations = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[-2:]]
        return f"{type(error).__name__} at {' > '.join(locations)}"
    return None


@contextmanager
def limit_cpu_time():
    def raise_timeout(*_):
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_TIMEOUT_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@cache
def transform_text(text, pipeline):
    """Return `text` after `pipeline`, or `text` if that fails. Few lit tests have lowered ops as input."""
    with suppress(Exception), limit_cpu_time(), handle_diagnostics(lambda diagnostic: None):
        module = parse_text(text)
        pyopt.run_pipeline(module, pipeline)
        if len(output := pyopt.to_text(module)) < MAX_FRAGMENT_LENGTH:
            return output
    return text


@cache
def encode_text(text):
    """Return the bytecode of `text`, or `None` if it is invalid."""
    with suppress(pyopt.PyoptError), handle_diagnostics(lambda diagnostic: None):
        return pyopt.to_bytecode(parse_text(text))


def create_mutant(corpus, rng):
    """Return a mutant of an entry of `corpus` or of its output, as text or bytecode, and a pipeline."""
    pipelines, text = rng.choice(corpus)
    pipelines = rng.choice([pipelines, pipelines, pipelines, rng.choice(corpus)[0], GENERAL_PIPELINES])
    pipeline = rng.choice(pipelines)
    if rng.random() < 0.15:
        text, pipeline = transform_text(text, pipeline), rng.choice([pipeline, *GENERAL_PIPELINES])
    if rng.random() < 0.2 and (data := encode_text(text)):
        return mutate_bytes(data, rng), pipeline
    return mutate_text(text, rng), pipeline


def format_report(failure, mutant, pipeline, release):
    """Return a lit test that reproduces `failure`. Bytecode is written in hexadecimal."""
    flags = f"--pass-pipeline='{pipeline}'" + (f" --emit-release={release}" if release else "")
    text = mutant.hex() if isinstance(mutant, bytes) else mutant.strip()
    return f"// {failure}\n// RUN: pyopt %s --allow-unregistered-dialect {flags}\n{text}"


def iter_failures(mutant_count, seed=0, directories=(), counts=None):
    """Run `mutant_count` mutants, and yield `(failure, report)` for each one that fails.

    `counts` receives the number of mutants by dialect, by format and by the stages that they passed.
    """
    rng, groups = random.Random(seed), group_by_dialect(load_corpus(*directories))
    counts = Counter() if counts is None else counts
    for _ in range(mutant_count):
        dialect = rng.choice(list(groups))
        mutant, pipeline = create_mutant(groups[dialect], rng)
        release = rng.choice([None, None, 22, 19, 16])
        counts.update(["mutants", dialect, "bytecode" if isinstance(mutant, bytes) else "text"])
        if failure := find_failure(pipeline, mutant, release, counts):
            counts["failed"] += 1
            yield failure, format_report(failure, mutant, pipeline, release)


def print_failures(mutant_count, seed="0", *directories):
    """Print the first mutant of each kind of failure, then the counts. Return the exit status."""
    counts, failures = Counter(), set()
    for failure, report in iter_failures(int(mutant_count), int(seed), directories, counts):
        if failure not in failures:
            failures.add(failure)
            print(report, f"// after {counts['mutants']} mutants", "// -----", sep="\n", flush=True)
    print(f"{len(failures)} kinds of failure in {dict(counts)}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(print_failures(*sys.argv[1:]))
