"""Thread pools for blocking work. Long tasks have a separate pool, so they never delay short ones."""

import asyncio
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from cohesa.errors import CohesaError
from cohesa.pipeline.watch import Watch
from cohesa.server.interruption import InterruptibleCall

LONG_TASK_SIZE = 20_000  # bytes or characters


class Task[T]:
    def __init__(self, pool: ThreadPoolExecutor, function: Callable[[Watch], T]) -> None:
        self.watch = Watch()
        self._call = InterruptibleCall()
        self._thread_future = pool.submit(self._call.run, partial(_call_task, function, self.watch))
        self.future = asyncio.wrap_future(self._thread_future)
        # Retrieve the exception: asyncio logs unretrieved ones, and they may contain user text.
        self.future.add_done_callback(lambda future: future.cancelled() or future.exception())

    @property
    def is_running(self) -> bool:
        return self._thread_future.running()

    def cancel(self) -> None:
        self.watch.cancel()
        self._thread_future.cancel()
        self._call.interrupt()  # Parsers and writers do not check the watch.

    async def wait(self, timeout_seconds: float) -> bool:
        """Return True if the task finishes within `timeout_seconds`."""
        await asyncio.wait([self.future], timeout=timeout_seconds)
        return self.future.done()

    def get_result(self) -> T:
        return self._thread_future.result(timeout=0)

    async def wait_for_result(self, request: Request) -> T:
        """Cancel the task if the client disconnects first."""
        disconnect: asyncio.Future[Any] = asyncio.ensure_future(_wait_for_disconnect(request))
        try:
            await asyncio.wait([self.future, disconnect], return_when=asyncio.FIRST_COMPLETED)
            if not self.future.done():
                raise CancelledError
            return self.get_result()
        finally:
            disconnect.cancel()
            self.cancel()


class TaskQueue:
    """Holds up to `capacity` tasks, and runs `thread_count` at once. Only the event loop may call it."""

    def __init__(self, thread_count: int, capacity: int) -> None:
        self.capacity = capacity
        self.tasks: set[Task] = set()
        self._pool = ThreadPoolExecutor(thread_count, "cohesa")

    def submit[T](self, function: Callable[[Watch], T]) -> Task[T]:
        if len(self.tasks) >= self.capacity:
            raise HTTPException(429, "The queue is full. Try again in a moment.")
        task = Task(self._pool, function)
        self.tasks.add(task)
        task.future.add_done_callback(lambda _: self.tasks.discard(task))
        return task


class WorkerPool:
    def __init__(self) -> None:
        self.short_queue = TaskQueue(thread_count=32, capacity=128)
        self.long_queue = TaskQueue(thread_count=4, capacity=32)

    def submit[T](self, size: int, function: Callable[[Watch], T]) -> Task[T]:
        return (self.long_queue if size >= LONG_TASK_SIZE else self.short_queue).submit(function)

    def cancel(self) -> None:
        for task in self.short_queue.tasks | self.long_queue.tasks:
            task.cancel()


def _call_task[T](function: Callable[[Watch], T], watch: Watch) -> T:
    """A failed task stays stored for up to an hour, so its traceback must not retain the parsed file."""
    try:
        return function(watch)
    except (CohesaError, CancelledError) as error:
        error.__context__ = None
        raise error.with_traceback(None) from None


async def _wait_for_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
