"""Clocks, and the way that figures are written."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple


class Timed(NamedTuple):
    """Seconds of CPU, over all threads, and on the clock; and what the call returned."""

    cpu: float
    wall: float
    result: Any


def once(call: Callable[[], Any]) -> Timed:
    cpu, wall = time.process_time(), time.perf_counter()
    result = call()
    return Timed(time.process_time() - cpu, time.perf_counter() - wall, result)


def repeat(call: Callable[[], Any], seconds: float = 0.3, least: int = 2) -> Iterator[Timed]:
    """Time `call` at least `least` times, and until `seconds` are spent.

    Runs are handed over one at a time: results that pile up would make each run pay for fresh pages.
    """
    for count in range(1, 26):
        run = once(call)
        seconds -= run.wall
        yield run
        if count >= least and seconds <= 0:
            return


def best(call: Callable[[], Any], seconds: float = 0.3, least: int = 2) -> Timed:
    """The quickest of several runs."""
    return min(repeat(call, seconds, least), key=lambda run: run.wall)


def median(call: Callable[[int], Any], seconds: float = 1.0) -> Timed:
    """The middle run, by CPU time, of `call(seed)` over several seeds."""
    seeds = iter(range(1, 100))
    runs = repeat(lambda: call(next(seeds)), seconds, 3)
    times = sorted((run.cpu, run.wall, seed) for seed, run in enumerate(runs, 1))
    cpu, wall, seed = times[len(times) // 2]
    return Timed(cpu, wall, call(seed))


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def peak_bytes() -> int:
    """The most memory that this process has held."""
    if sys.platform == "linux":  # where getrusage would count the parent's peak too
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def megabytes(size: float) -> str:
    return f"{figure(size / 1e6)} MB"


def figure(value: float, digits: int = 3) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{figure(seconds * 1e6, 2)} µs"
    return f"{figure(seconds * 1e3, 2)} ms" if seconds < 1 else f"{figure(seconds, 2)} s"


def ratio(value: float) -> str:
    return f"{figure(value)}×"


def against(value: float, target: float, *, at_most: bool = False) -> str:
    """A ratio beside its target, marked when it misses."""
    met = value <= target if at_most else value >= target
    return f"{ratio(value)} ({'' if met else '**missed**: '}{'≤' if at_most else '≥'} {ratio(target)})"
