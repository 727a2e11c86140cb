"""How time and memory change with threads, with rows, and with the formula interface."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd
from timing import against, best, duration, in_new_process, megabytes, once, peak_bytes, ratio
from workloads import regression, workload

import robust_ext as rx

Change = tuple[str, str, str, str]  # what, before, after, their ratio


def two_threads(name: str) -> Change:
    work = workload(name)
    one, two = (best(lambda t=t: work.model().fit(ess=4000, seed=0, threads=t), 2).wall for t in (1, 2))
    return f"{name}, one thread to two: time", duration(one), duration(two), against(one / two, 1.7)


def formula(name: str) -> Change:
    work = workload(name)
    frame = pd.DataFrame(work.X).add_prefix("x").assign(y=work.y)
    text = f"y ~ {' + '.join(frame.columns[:-1])}"
    arrays = best(lambda: work.model().fit(ess=4000, seed=0), 1).wall
    named = best(
        lambda: rx.EllipticalModel.from_formula(text, frame, **work.options()).fit(ess=4000, seed=0), 1
    ).wall
    return f"{name}, arrays to a formula: time", duration(arrays), duration(named), ratio(named / arrays)


def footprint(n: int, p: int) -> tuple[float, int, int, int]:
    """In a new process: a fit's time, the size of its data, and the peak memory before the data and after."""
    regression(50, 2).model().fit(seed=0)
    idle = peak_bytes()
    work = regression(n, p)
    seconds = once(lambda: work.model().fit(seed=0)).wall
    return seconds, work.X.nbytes + work.y.nbytes, idle, peak_bytes()


def rows(sizes: list[int]) -> Iterator[Change]:
    runs = [in_new_process(footprint, n, 20) for n in sizes]
    for n, before, after in zip(sizes, runs, runs[1:], strict=False):
        label = f"{n:,} rows to {10 * n:,}, p 20"
        yield (
            f"{label}: time",
            duration(before[0]),
            duration(after[0]),
            against(after[0] / before[0], 11, at_most=True),
        )
        small, large = (peak - idle for *_, idle, peak in (before, after))
        yield (
            f"{label}: memory added",
            megabytes(small),
            megabytes(large),
            against(large / small, 11, at_most=True),
        )
    _, data, _, peak = runs[-1]
    label = f"{sizes[-1]:,} rows: the data to the process's peak memory"
    yield label, megabytes(data), megabytes(peak), against(peak / data, 3, at_most=True)


def measure(quick: bool) -> list[dict[str, str]]:
    changes = [
        *map(two_threads, ["W2"] if quick else ["W3", "W4"]),
        *map(formula, ["W2"] if quick else ["W2", "W4"]),
        *rows([5000, 50_000] if quick else [50_000, 500_000, 5_000_000]),
    ]
    return [dict(zip(["Change", "From", "To", "Ratio (target)"], change, strict=True)) for change in changes]
