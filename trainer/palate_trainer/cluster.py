"""Where independent tasks run: here one after another, in processes, or on a Ray cluster."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager, redirect_stdout
from functools import partial
from multiprocessing import get_context
from typing import Any, Protocol, TypeVar

from palate.errors import InvalidInput, PalateError, Unavailable
from palate.progress import Progress
from palate.settings import Settings
from palate_trainer.run import Run

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")
_RETRIES_AFTER_A_LOST_NODE = 5


class Runner(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks can run at once."""

    def map(
        self,
        work: Callable[[Shared, Task, Run], Result],
        shared: Shared,
        tasks: Sequence[Task],
        progress: Progress,
    ) -> list[Result]:
        """`work(shared, task, run)` for each task, in order."""


class LocalRunner:
    slots = 1

    def __init__(self, threads: int) -> None:
        self._threads = threads

    def map(
        self,
        work: Callable[[Shared, Task, Run], Result],
        shared: Shared,
        tasks: Sequence[Task],
        progress: Progress,
    ) -> list[Result]:
        run = Run(self._threads, progress)
        return [
            work(shared, task, run.part(done / len(tasks), (done + 1) / len(tasks)))
            for done, task in enumerate(tasks)
        ]


class ProcessRunner:
    """For work that is mostly Python, and so gains nothing from threads."""

    def __init__(self, pool: Executor, slots: int) -> None:
        self._pool, self.slots = pool, slots

    def map(
        self,
        work: Callable[[Shared, Task, Run], Result],
        shared: Shared,
        tasks: Sequence[Task],
        progress: Progress,
    ) -> list[Result]:
        results = []
        for result in self._pool.map(partial(_on_a_node, work, shared), tasks):
            if isinstance(result, PalateError):
                raise result
            results.append(result)
            progress(len(results) / len(tasks))
        return results


class RayRunner:
    """A task takes one core. Fits are seeded, so one that is run again gives the same result."""

    def __init__(self, ray: Any) -> None:
        self._ray = ray
        self._remote = ray.remote(num_cpus=1, max_retries=_RETRIES_AFTER_A_LOST_NODE)(_on_a_node)
        self._sent: tuple[object, Any] = (None, None)

    @property
    def slots(self) -> int:
        return max(int(self._ray.cluster_resources().get("CPU", 1)), 1)

    def map(
        self,
        work: Callable[[Shared, Task, Run], Result],
        shared: Shared,
        tasks: Sequence[Task],
        progress: Progress,
    ) -> list[Result]:
        # Only said, since a cluster may grow once it has the tasks.
        is_full = self._ray.available_resources().get("CPU", 0) < 1
        if self._sent[0] is not shared:
            self._sent = shared, self._ray.put(shared)
        pending = [self._remote.remote(work, self._sent[1], task) for task in tasks]
        waiting, results = pending, {}
        try:
            while waiting:
                finished, waiting = self._ray.wait(waiting, timeout=0.5)
                for reference in finished:
                    results[reference] = result = self._ray.get(reference)
                    if isinstance(result, PalateError):
                        raise result
                if is_full and not results:
                    progress.part(0, 0, "The Ray cluster had no free cores. Waiting for a result")
                else:
                    progress(len(results) / len(tasks))
        except self._ray.exceptions.RayError as error:
            raise Unavailable(f"Ray could not finish the work: {error}") from error
        finally:
            for reference in waiting:
                self._ray.cancel(reference)
        return [results[reference] for reference in pending]


def _on_a_node(
    work: Callable[[Shared, Task, Run], Result], shared: Shared, task: Task
) -> Result | PalateError:
    try:
        return work(shared, task, Run())
    except PalateError as error:
        return error  # Raised here, it would come back wrapped in a remote traceback.


@contextmanager
def open_runner(settings: Settings, processes: int = 1) -> Iterator[Runner]:
    if settings.ray_address is None and (processes := min(processes, settings.threads)) > 1:
        with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
            yield ProcessRunner(pool, processes)
        return
    if settings.ray_address is None:
        yield LocalRunner(settings.threads)
        return
    try:
        import ray
    except ImportError:
        raise InvalidInput("PALATE_RAY_ADDRESS is set, so install the `ray` extra.") from None
    # Ray prints its news, such as a lost node, where `--json` goes.
    with redirect_stdout(sys.stderr):
        try:
            ray.init(address=settings.ray_address, log_to_driver=False, logging_level="error")
        except (ConnectionError, ValueError) as error:
            raise Unavailable(f"Cannot join Ray at {settings.ray_address}: {error}") from None
        try:
            yield RayRunner(ray)
        finally:
            ray.shutdown()
