"""Threads, seeds and progress bars: what a long call needs from the process, and leaves as it found it."""

from __future__ import annotations

import itertools
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

from robust_ext import checks
from robust_ext._core.workers import Workers

Seed: TypeAlias = "int | np.random.SeedSequence | np.random.Generator | None"
T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 256
WAKE_SECONDS = 0.1  # on Windows, Ctrl-C does not interrupt a wait
BAR_DELAY = 1.5  # seconds
_BAR, _COUNT = "{l_bar}{bar}| {elapsed}<{remaining}", "{desc}: {n:,.0f} done in {elapsed}"


def thread_count(threads: int | None) -> int:
    """The threads to use: by default, one for each core that this process may run on."""
    if threads is not None:
        return min(checks.count("threads", threads), MOST_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_THREADS)


def seed_sequence(seed: Seed) -> np.random.SeedSequence:
    """A seed in one form. A Generator is advanced; nothing else that the caller holds is changed."""
    if isinstance(seed, np.random.SeedSequence):
        return np.random.SeedSequence(seed.entropy, spawn_key=seed.spawn_key, pool_size=seed.pool_size)
    if isinstance(seed, np.random.Generator):
        return np.random.SeedSequence(int(seed.integers(2**63)))
    return np.random.SeedSequence(None if seed is None else checks.count("seed", seed, least=0))


class _BlasLimit:
    """Holds BLAS to one thread while any call of ours runs, and restores it after the last."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._libraries: list[Any] | None = None
        self._restore: list[tuple[Any, int]] = []
        if hasattr(os, "register_at_fork"):
            lock = self._lock  # held across a fork, which must not meet a change of BLAS's threads
            os.register_at_fork(
                before=lock.acquire, after_in_parent=lock.release, after_in_child=self._after_fork
            )

    def __enter__(self) -> None:
        with self._lock:
            if self._libraries is None:
                self._libraries = _blas_libraries()
            if not self._users:
                counts = [(library, library.get_num_threads() or 1) for library in self._libraries]
                self._restore += [(library, count) for library, count in counts if count > 1]
                for library, _ in self._restore:
                    _set_threads(library, 1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users = max(self._users - 1, 0)
            while self._restore and not self._users:
                _set_threads(*self._restore.pop())

    def _after_fork(self) -> None:
        """The threads that held the limit do not exist in the child. One of them may have held a lock of
        BLAS's own, so BLAS is not touched until the child's next call."""
        self._users = 0
        self._lock.release()


def _set_threads(library: Any, count: int) -> None:
    """Newer threadpoolctl obeys only the first thread that sets a limit, until its claim is cleared."""
    clear = getattr(library, "clear_controlling_thread", lambda force: None)
    clear(force=True)
    library.set_num_threads(count)
    clear(force=True)


def _blas_libraries() -> list[Any]:
    import scipy.linalg.cython_blas  # noqa: F401  (only loaded libraries are found)
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


_BLAS_LIMIT = _BlasLimit()


def single_threaded_blas() -> _BlasLimit:
    """A context in which BLAS starts no threads: ours do that job, and its idle ones spin."""
    return _BLAS_LIMIT


class Progress:
    """A bar on a terminal, which appears only once the job has taken a while."""

    _open = threading.local()  # a job inside another shows no bar of its own

    def __init__(self, total: float, label: str | None) -> None:
        self._total, self._label, self._done = total, label, 0.0
        self._begun = time.monotonic()
        self._bar: Any = None
        self._shown = False

    def __enter__(self) -> Self:
        hidden = getattr(self._open, "bar", False) or getattr(_BACKGROUND, "stop", None)
        if self._label is not None and not hidden:
            self._shown = self._open.bar = True
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._open.bar = False
        if self._bar is not None:
            self._bar.close()

    def update(self, amount: float = 1) -> None:
        """Count more work as done."""
        self.reach(self._done + amount)

    def reach(self, done: float) -> None:
        """Set the work done so far."""
        stop = getattr(_BACKGROUND, "stop", None)
        if stop is not None and stop.is_set():
            raise CancelledError
        self._done = min(done, self._total)
        if self._bar is not None:
            self._bar.update(self._done - self._bar.n)
        elif self._shown and time.monotonic() - self._begun > BAR_DELAY and _on_terminal():
            from tqdm import tqdm

            quiet = type("Bar", (tqdm,), {"monitor_interval": 0})  # tqdm's own thread would outlive the job
            self._bar = quiet(
                total=self._total,
                initial=self._done,
                desc=self._label,
                leave=False,
                bar_format=_COUNT if self._total == float("inf") else _BAR,
            )


def _on_terminal() -> bool:
    return hasattr(sys.stderr, "isatty") and sys.stderr.isatty()


def progress(total: float, label: str | None) -> Progress:
    """A progress bar, to use in a `with` statement. No label gives no bar."""
    return Progress(total, label)


_BACKGROUND = threading.local()


@contextmanager
def background(stop: threading.Event) -> Iterator[None]:
    """For threads that Ctrl-C does not reach: no bars, and work raises CancelledError once `stop` is set."""
    _BACKGROUND.stop = stop
    try:
        yield
    finally:
        _BACKGROUND.stop = None


@contextmanager
def ahead(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[Iterator[R]]:
    """The results of `work` in order, made a little ahead on threads. Leaving abandons the rest."""
    if threads == 1:
        yield map(work, items)
        return
    stop = threading.Event()

    def run(item: T) -> R:
        with background(stop):
            return work(item)

    def results(pool: ThreadPoolExecutor) -> Iterator[R]:
        futures = (pool.submit(run, item) for item in items)
        queue = deque(itertools.islice(futures, 2 * threads))
        while queue:
            queue.extend(itertools.islice(futures, 1))
            while not wait([queue[0]], WAKE_SECONDS).done:
                progress(1, None).update()  # raises if this thread's own job has been stopped
            yield queue.popleft().result()

    pool = ThreadPoolExecutor(threads, "robust-ext")
    with _BLAS_LIMIT:
        try:
            yield results(pool)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


@contextmanager
def workers(threads: int | None, label: str | None = None) -> Iterator[Workers]:
    """Threads for the core, with BLAS held to one and, given a label, a progress bar."""
    count = thread_count(threads)
    with _BLAS_LIMIT, Progress(1, label) as bar, Workers(count, bar.reach) as pool:
        yield pool
