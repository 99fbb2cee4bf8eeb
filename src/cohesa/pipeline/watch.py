"""Progress and cancellation of a translation, from another thread."""

from collections.abc import Iterable
from concurrent.futures import CancelledError

from cohesa.backends.engine import Engine, Job
from cohesa.backends.protocol import DecodeTask, TranslationRequest


class Watch:
    def __init__(self) -> None:
        self.done = self.total = 0  # sentences
        self._cancelled = False
        self._job: Job | None = None

    def cancel(self) -> None:
        """Abort the pending requests, and make the translating call raise `CancelledError`."""
        self._cancelled = True
        if job := self._job:
            job.cancel()

    def raise_if_cancelled(self) -> None:
        if self._cancelled:
            raise CancelledError

    def run_tasks(self, engine: Engine[TranslationRequest, str], tasks: Iterable[DecodeTask[None]]) -> None:
        self._job = job = engine.submit(tasks)
        if self._cancelled:
            job.cancel()
        try:
            engine.wait(job)
        finally:
            self._job = None
