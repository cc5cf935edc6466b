"""Progress messages. The library logs to the logger `gnnkg`; entry points that take `progress` display it."""

import contextlib
import logging
import sys
from collections.abc import Iterator

logger = logging.getLogger("gnnkg")


class _StderrHandler(logging.StreamHandler):
    """Writes to the current `sys.stderr`, which a progress bar replaces while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


@contextlib.contextmanager
def log_to_stderr(enabled: bool = True) -> Iterator[None]:
    """Show the library's INFO messages on standard error, unless an enclosing call already does."""
    if not enabled or any(isinstance(handler, _StderrHandler) for handler in logger.handlers):
        yield
        return
    handler = _StderrHandler()
    level = logger.level
    propagate = logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
