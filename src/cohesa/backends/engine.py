"""The long-lived job queue. One thread drives the back end for all callers, so they share its batches."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import count
from typing import Any

from cohesa.backends.protocol import RequestProcessor

Task = Generator[Any, Any, None]


class Job:
    def __init__(self, tasks: Iterable[Task]) -> None:
        self.pending_tasks = deque(tasks)
        self.running_count = 0
        self.error: BaseException | None = None
        self.finished = threading.Event()

    def cancel(self) -> None:
        self.finish(CancelledError())

    def finish(self, error: BaseException | None = None) -> None:
        if not self.finished.is_set():
            self.error = error
            self.finished.set()


class Engine[Request, Result]:
    """Runs tasks: generators that yield a request, and are resumed with its result or its exception."""

    def __init__(self, backend: RequestProcessor[Request, Result]) -> None:
        self.backend = backend
        self._submitted: deque[Job] = deque()
        self._jobs: list[Job] = []
        self._owners: dict[int, tuple[Job, Task]] = {}  # by request ID
        self._request_ids = count()
        self._executor = ThreadPoolExecutor(1, "cohesa-engine")

    def submit(self, tasks: Iterable[Generator[Request, Result, None]]) -> Job:
        job = Job(tasks)
        self._submitted.append(job)
        self._executor.submit(self._run_loop)
        return job

    def wait(self, job: Job) -> None:
        """Block until `job` finishes, and raise its error if it has one."""
        try:
            job.finished.wait()
        finally:
            job.cancel()  # frees the back end if the caller was interrupted
        if job.error:
            raise job.error

    def run_tasks[T](self, tasks: Iterable[Generator[Request, Result, T]]) -> list[T]:
        """Run `tasks` as one job, and return their return values in order."""
        results: dict[int, T] = {}

        def store_result(index: int, task: Generator[Request, Result, T]) -> Generator[Request, Result, None]:
            results[index] = yield from task

        self.wait(self.submit(store_result(index, task) for index, task in enumerate(tasks)))
        return [results[index] for index in range(len(results))]

    def call_between_steps[T](self, function: Callable[[], T]) -> T:
        """Call `function` on the engine's thread. It blocks all jobs, so it should be short."""

        def run_function() -> Generator[Request, Result, T]:
            yield from ()
            return function()

        return self.run_tasks([run_function()])[0]

    def _run_loop(self) -> None:
        try:
            if self._accept_jobs():
                with self.backend.activate():
                    while self._accept_jobs():
                        self._step()
        except BaseException as error:  # a failure of the whole back end, not of one request
            for job in self._jobs:
                job.finish(error)
            self._jobs, self._owners = [], {}

    def _accept_jobs(self) -> bool:
        """Return True if there is any job."""
        while self._submitted:
            self._jobs.append(self._submitted.popleft())
        return bool(self._jobs)

    def _step(self) -> None:
        self._remove_finished_jobs()
        self._start_tasks()
        for request_id, result in self.backend.step() if self._owners else ():
            self._resume_task(*self._owners.pop(request_id), result)
        for job in self._jobs:
            if not job.pending_tasks and not job.running_count:
                job.finish()

    def _remove_finished_jobs(self) -> None:
        if finished := {job for job in self._jobs if job.finished.is_set()}:
            self._jobs = [job for job in self._jobs if job not in finished]
            for request_id in [key for key, (job, _) in self._owners.items() if job in finished]:
                self.backend.abort_request(request_id)
                del self._owners[request_id]

    def _start_tasks(self) -> None:
        """The job with the fewest running tasks goes first. A job with none starts even over capacity."""
        while jobs := [job for job in self._jobs if job.pending_tasks and not job.finished.is_set()]:
            job = min(jobs, key=lambda job: job.running_count)
            if job.running_count and not self.backend.has_capacity():
                return
            job.running_count += 1
            self._resume_task(job, job.pending_tasks.popleft(), None)

    def _resume_task(self, job: Job, task: Task, result: Result | Exception | None) -> None:
        try:
            request = task.throw(result) if isinstance(result, Exception) else task.send(result)
            self.backend.add_request(request_id := next(self._request_ids), request)
            self._owners[request_id] = job, task
        except StopIteration:
            job.running_count -= 1
        except Exception as error:
            job.finish(error)
