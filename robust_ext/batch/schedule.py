"""Cuts a batch into chunks, keeps the threads or an executor fed with them, and gathers the results."""

from __future__ import annotations

import functools
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from robust_ext import frames, runtime
from robust_ext.batch.checkpoint import Checkpoint
from robust_ext.batch.sources import Chunk, Source
from robust_ext.batch.work import Block, Settings, fit_chunk, reason

MOST_KEPT_BYTES = 1 << 30  # of draws; the fits past it are run again if their draws are asked for
_LARGEST_CHUNK = 1024
_THREAD_SECONDS, _EXECUTOR_SECONDS = 0.25, 1.0  # the work to put in a chunk
_LEAST_IN_FLIGHT = 32  # on an executor, which does not tell how many workers it has


def as_executor(executor: Any) -> Any:
    """Something with `submit`, whose futures are those of concurrent.futures; or None."""
    if frames.is_from("distributed", executor, "Client"):
        return executor.get_executor(pure=False)
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor or a Dask Client, not {type(executor).__name__}"
        )
    return executor


class Run:
    """One pass over a source's models."""

    def __init__(
        self, source: Source, settings: Settings, keep_draws: bool, checkpoint: Checkpoint | None
    ) -> None:
        self._source, self._settings, self._checkpoint = source, settings, checkpoint
        self._room = MOST_KEPT_BYTES * keep_draws
        self._blocks: list[Block] = []
        self._running: dict[Future[Block], tuple[int, Chunk]] = {}
        self._position, self._exhausted = 0, False
        self._fitted, self._busy = 0, 0.0
        self._bar = runtime.progress(math.inf if source.size is None else source.size, "Fitting")

    def on_threads(self, threads: int) -> list[Block]:
        """The results in order. With fewer fits than threads, each fit gets several."""
        count = min(threads, self._source.size or threads)
        stop = threading.Event()
        with runtime.single_threaded_blas(), ThreadPoolExecutor(count, "robust-ext") as pool:
            try:
                work = functools.partial(fit_chunk, threads=threads // count, stop=stop)
                return self._run(functools.partial(pool.submit, work), 2 * count, _THREAD_SECONDS)
            finally:
                stop.set()

    def on_executor(self, executor: Any, threads: int) -> list[Block]:
        """The results in order. Each fit gets `threads` on its worker."""
        submit = functools.partial(executor.submit, fit_chunk, threads=threads)
        return self._run(submit, _LEAST_IN_FLIGHT, _EXECUTOR_SECONDS)

    def _run(self, submit: Callable[..., Future[Block]], least_in_flight: int, seconds: float) -> list[Block]:
        self._submit, begun = submit, time.perf_counter()
        try:
            with self._bar:
                while self._running or not self._exhausted:
                    # Work done over time taken is the number of workers that have been busy.
                    in_flight = max(
                        least_in_flight, int(2 * self._busy / (time.perf_counter() - begun + seconds))
                    )
                    while not self._exhausted and len(self._running) < in_flight:
                        self._advance(self._chunk_size(seconds, in_flight))
                    for future in wait(self._running, runtime.WAKE_SECONDS, FIRST_COMPLETED).done:
                        self._collect(future)
                    self._bar.update(0)
        finally:
            for future in self._running:
                future.cancel()
        if self._checkpoint is not None:
            self._checkpoint.finish()
        return sorted(self._blocks, key=lambda block: block.first)

    def _chunk_size(self, seconds: float, in_flight: int) -> int:
        """Small until the cost of a fit is known, and again at the end, so that all workers end together."""
        size = min(self._fitted * seconds / (self._busy or 1), self._fitted, _LARGEST_CHUNK)
        if self._source.size is not None:
            size = min(size, (self._source.size - self._position) / in_flight)
        return max(int(size), 1)

    def _advance(self, size: int) -> None:
        """Take the next models: from the checkpoint if it has their results, or else to be fitted."""
        first = self._position
        saved_at = None if self._checkpoint is None else self._checkpoint.next_saved(first)
        if self._checkpoint is not None and saved_at == first:
            if saved := self._checkpoint.load():
                self._position += len(saved[0].names)
                self._checkpoint.verify(*saved, self._source.cut(first, self._position))
                self._keep(saved[0])
            return
        chunk = self._source.cut(first, first + size if saved_at is None else min(first + size, saved_at))
        self._position += len(chunk)
        self._exhausted = not len(chunk)
        if len(chunk):
            self._send(first, chunk)

    def _send(self, first: int, chunk: Chunk) -> None:
        try:
            self._running[self._submit(chunk, first, self._settings, self._room > 0)] = first, chunk
        except Exception as error:
            if isinstance(error, RuntimeError):  # the executor is broken or shut down: no use in asking again
                self._give_up(first, chunk, error)
            else:
                self._split(first, chunk, error)

    def _collect(self, future: Future[Block]) -> None:
        first, chunk = self._running.pop(future)
        try:
            block = future.result()
        except Exception as error:
            self._split(first, chunk, error)
            return
        self._fitted += len(chunk)
        self._busy += block.seconds
        if self._checkpoint is not None:
            self._checkpoint.save(block, chunk)
        self._keep(block)

    def _split(self, first: int, chunk: Chunk, error: BaseException) -> None:
        """A chunk was lost, as to a dead worker or a model that cannot be pickled. Find whose fault it is."""
        if len(chunk) == 1:
            self._give_up(first, chunk, error)
            return
        half = len(chunk) // 2
        self._send(first, chunk.cut(0, half))
        self._send(first + half, chunk.cut(half, len(chunk)))

    def _give_up(self, first: int, chunk: Chunk, error: BaseException) -> None:
        """These failures stay out of the checkpoint, so that the next run tries again."""
        block, why = Block.empty(first, self._settings), f"the executor lost this fit: {reason(error)}"
        block.names, block.errors = [()] * len(chunk), dict.fromkeys(range(first, first + len(chunk)), why)
        self._keep(block)

    def _keep(self, block: Block) -> None:
        self._room -= sum(sample.draws.nbytes for sample in block.samples.values())
        if self._room < 0:
            block.samples = {}
        self._blocks.append(block)
        self._bar.update(len(block.names))
