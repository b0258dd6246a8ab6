"""The exceptions that stop execution."""

from pyopt.ir import PyoptError


class UndefinedBehavior(PyoptError):
    """The program has undefined behavior on these inputs."""


class SizeMismatch(UndefinedBehavior):
    """A size is `actual` instead of `expected`. The input search uses both to adjust dynamic sizes."""

    def __init__(self, message: str, actual: int, expected_size: int) -> None:
        super().__init__(message)
        self.actual = actual
        self.expected = expected_size


class FailedAssertion(UndefinedBehavior):
    def __init__(self, text: str) -> None:
        super().__init__(f"the assertion fails: {text}")
        self.text = text


class UnsupportedOpError(PyoptError):
    """The program may be valid, but the executor does not support one of its ops or types."""


class ResourceLimitError(UnsupportedOpError):
    """The run needs more memory or steps than it may take."""


class StepLimitError(ResourceLimitError):
    """The run needs more steps than it may take."""
