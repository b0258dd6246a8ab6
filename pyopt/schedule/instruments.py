"""Instrumentation that wraps the application of each transform op."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from pyopt.ir import Op
from pyopt.rewrite import Listener

TransformInstrument = Callable[[Op, Op], AbstractContextManager[object]]
"""`(transform_op, payload_root)`: returns a context manager. Read-only transform ops are not wrapped."""

transform_instruments: ContextVar[tuple[TransformInstrument, ...]] = ContextVar(
    "transform_instruments", default=()
)
transform_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("transform_listeners", default=())


@contextmanager
def instrument_transforms(
    *instruments: TransformInstrument, listeners: Sequence[Listener] = ()
) -> Iterator[None]:
    """Add `instruments` and the rewrite `listeners` to every interpreter that runs in this context."""
    instruments_token = transform_instruments.set((*transform_instruments.get(), *instruments))
    listeners_token = transform_listeners.set((*transform_listeners.get(), *listeners))
    try:
        yield
    finally:
        transform_instruments.reset(instruments_token)
        transform_listeners.reset(listeners_token)
