"""Helpers that transform the text of a module, and query the result."""

import re

import pyopt


def transform_text(text, pipeline, **options):
    """Return the module `text` after `pipeline`. `options` go to `pyopt.run_pipeline`."""
    module = pyopt.parse(text)
    pyopt.run_pipeline(module, pipeline, **options)
    return module


def apply_pipeline(text, pipeline):
    """Return the text of the module `text` after `pipeline`."""
    return pyopt.to_text(transform_text(text, pipeline))


def apply_run_line(text):
    """Return `text` after the passes that are the mlir-opt flags of its RUN line."""
    flags = [flag.lstrip("-").partition("=") for flag in re.search(r"RUN: mlir-opt %s (.*)", text)[1].split()]
    return apply_pipeline(text, ",".join(f"{name}{{{options}}}" for name, _, options in flags))


def format_shaped_type(kind, shape, element_type="i32"):
    """Return the text of a `kind` type, such as "tensor". A size of `None` in `shape` is dynamic."""
    return f"{kind}<{''.join(f'{"?" if size is None else size}x' for size in shape)}{element_type}>"


def format_tensor_type(shape, element_type="i32"):
    return format_shaped_type("tensor", shape, element_type)
