"""Interrupts a worker thread in code that has no cancellation checks, such as a format's parser.

`sys.monitoring` events are on only between `interrupt` and the thread's exit, so they add no other overhead.
"""

import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError

# An exception is safe in these modules: they hold no lock, and a worker changes only its own state.
INTERRUPTIBLE_MODULES = ("cohesa.", "markdown_it.rules_")
# Except in these, which release what threads share.
PROTECTED_MODULES = (__name__, "cohesa.server.workers", "cohesa.backends.engine", "cohesa.pipeline.watch")
TOOL_ID = 4  # not reserved for debuggers, coverage, profilers or optimizers
EVENTS = sys.monitoring.events.PY_START, sys.monitoring.events.JUMP  # Every loop raises one of them.

_lock = threading.Lock()
_interrupted_threads: set[int] = set()


class InterruptibleCall:
    def __init__(self) -> None:
        self._thread_id: int | None = None
        self._interrupted = False

    def run[T](self, function: Callable[[], T]) -> T:
        """Call `function` on this thread. It raises CancelledError once another thread calls `interrupt`."""
        with _lock:
            if self._interrupted:
                raise CancelledError
            self._thread_id = threading.get_ident()
        try:
            return function()
        finally:
            with _lock:
                if self._interrupted:
                    _interrupted_threads.remove(self._thread_id)
                    _update_events()
                self._thread_id = None

    def interrupt(self) -> None:
        with _lock:
            self._interrupted = True
            if self._thread_id is not None:
                _interrupted_threads.add(self._thread_id)
                _update_events()


def _update_events() -> None:
    if sys.monitoring.get_tool(TOOL_ID) is None:
        sys.monitoring.use_tool_id(TOOL_ID, __name__)
        for event in EVENTS:
            sys.monitoring.register_callback(TOOL_ID, event, _raise_if_interrupted)
    sys.monitoring.set_events(TOOL_ID, sum(EVENTS) if _interrupted_threads else 0)


def _raise_if_interrupted(*_: object) -> None:
    if threading.get_ident() not in _interrupted_threads:
        return
    frame = sys._getframe(1)
    module = frame.f_globals.get("__name__") or ""
    if module.startswith(INTERRUPTIBLE_MODULES) and module not in PROTECTED_MODULES:
        filenames = (caller.f_code.co_filename for caller, _ in traceback.walk_stack(frame))
        if "<frozen importlib._bootstrap>" not in filenames:  # Other threads may be waiting for an import.
            raise CancelledError
