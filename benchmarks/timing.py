"""Clocks, and the way that figures are written."""

from __future__ import annotations

import time
from collections.abc import Callable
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


def repeat(call: Callable[[], Any], seconds: float = 0.3, most: int = 25) -> list[Timed]:
    """Time `call` once, then again until `seconds` are spent."""
    runs = [once(call)]
    while len(runs) < most and sum(run.wall for run in runs) < seconds:
        runs.append(once(call))
    return runs


def best(call: Callable[[], Any], seconds: float = 0.3) -> Timed:
    """The quickest of several runs."""
    return min(repeat(call, seconds), key=lambda run: run.wall)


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
