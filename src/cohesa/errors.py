"""User-facing errors."""

from collections.abc import Iterator
from contextlib import contextmanager


class CohesaError(Exception):
    """Invalid input, options or model. The message is one line: the cause, then the remedy."""


def summarize_error(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(".")


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        raise CohesaError(f"The package {package} is missing. Run: pip install 'cohesa[{extra}]'") from error
