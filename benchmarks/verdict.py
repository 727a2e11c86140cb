"""How often the verdict calls for a robust fit: on clean data, and on data with planted outliers.

    python benchmarks/verdict.py [--quick] [--analyze]

prints the table in docs/verdict.md. It runs the test for outliers, which is all of the verdict but the
comparison of predictions; `--analyze` runs the whole of `analyze` instead, on the smaller designs.
"""

from __future__ import annotations

import argparse
import warnings

import numpy as np

import robust_ext as rx
from robust_ext.screening import screen

# Rows, predictors besides the intercept, responses.
DESIGNS = [
    *[(10, 0, 1), (10, 2, 1), (20, 0, 1), (20, 1, 1), (20, 3, 1), (20, 5, 1), (20, 10, 1), (30, 5, 1)],
    *[(40, 3, 1), (40, 10, 1), (40, 20, 1), (60, 20, 1), (100, 1, 1), (100, 5, 1), (100, 20, 1)],
    *[(1_000, 5, 1), (1_000, 20, 1), (10_000, 20, 1), (100_000, 1, 1), (100_000, 20, 1)],
    *[(20, 0, 2), (20, 0, 5), (50, 2, 3), (200, 1, 10)],
]


def simulate(rng: np.random.Generator, n: int, p: int, k: int, kind: str) -> tuple[rx.EllipticalModel, int]:
    """A model on standard normal predictors and errors, and how many of its first rows are outliers."""
    x, errors = rng.normal(size=(n, p)), rng.normal(size=(n, k))
    planted = {"clean": 0, "shifted": max(n // 20, 1), "cluster": n // 5}[kind]
    errors[:planted, 0] += 8 if kind == "shifted" else 10
    if kind == "cluster":
        x[:planted, :1] += 10
    y = 1 + x.sum(axis=1, keepdims=True) + errors
    return rx.EllipticalModel(y, x if p else None, rx.Normal()), planted


def rates(design: tuple[int, int, int], kind: str, repeats: int, whole: bool) -> tuple[float, float, float]:
    """The share of alarms, the share of planted rows named, and the clean rows named per data set."""
    rng = np.random.default_rng([*design, *kind.encode()])
    alarms = named = swamped = 0.0
    for _ in range(repeats):
        model, planted = simulate(rng, *design, kind)
        if whole:
            report = rx.analyze(model, seed=rng, threads=1)
            alarm, rows = report.robust_needed, report.outliers.index.to_numpy()
        else:
            rows = screen(model.problem).outliers
            alarm = len(rows) > 0
        alarms += alarm
        named += np.count_nonzero(rows < planted) / max(planted, 1)
        swamped += np.count_nonzero(rows >= planted)
    return alarms / repeats, named / repeats, swamped / repeats


def measure(quick: bool, whole: bool = False) -> list[dict[str, str]]:
    table = []
    for design in DESIGNS[2:12:4] if quick else DESIGNS:
        n, p, k = design
        if whole and (n > 1000 or k * p > n / 4):
            continue
        repeats = 20 if quick else 100 if whole else int(np.clip(2e6 / n / (1 + p / 20), 100, 2000))
        fewer = max(repeats // 5, 20)
        clean = rates(design, "clean", repeats, whole)
        shifted, cluster = (rates(design, kind, fewer, whole) for kind in ("shifted", "cluster"))
        table.append(
            {
                "Rows": f"{n:,}",
                "Predictors": str(p),
                "Responses": str(k),
                "Data sets": f"{repeats:,} / {fewer}",
                "Clean": f"{clean[0]:.1%}",
                "Shifted": f"{shifted[0]:.1%}",
                "Named": f"{shifted[1]:.0%}",
                "Wrongly named": f"{shifted[2]:.2f}",
                "Cluster": f"{cluster[0]:.0%}",
                "Cluster named": f"{cluster[1]:.0%}",
            }
        )
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--analyze", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", rx.ConvergenceWarning)
    table = measure(options.quick, options.analyze)
    for cells in (table[0], ["---:"] * len(table[0]), *(row.values() for row in table)):
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
