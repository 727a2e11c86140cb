"""Every public call, on small and large inputs, clean and contaminated. Times are on the clock."""

from __future__ import annotations

import contextlib
import io
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from timing import best, duration
from workloads import Workload, input_label, regression

import robust_ext as rx
from robust_ext import cli, plots
from robust_ext.sklearn import RobustCovariance, RobustRegressor

SIZES = [(60, 3), (30_000, 8)]
OUTLIERS = [0, 0.03]


def draw(plot: Callable[..., Any], subject: Any) -> None:
    figure = Figure()
    plot(subject, ax=figure.subplots())
    figure.savefig(io.BytesIO())


def command(*words: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if cli.main(list(map(str, words))):
            raise RuntimeError(f"robust-ext {words[0]} failed")


def calls(work: Workload, folder: Path) -> dict[str, Callable[[], Any]]:
    X = pd.DataFrame(work.X, columns=[f"x{j + 1}" for j in range(work.X.shape[1])])
    data, formula = X.assign(y=work.y), f"y ~ {' + '.join(X)}"
    table, saved = folder / "data.csv", folder / "fit.npz"
    data.to_csv(table, index=False)
    model = rx.EllipticalModel.from_formula(formula, data)
    fitted, report = model.fit(seed=0), rx.analyze(model, seed=0)
    pair = rx.EllipticalModel(data[["x1", "y"]]).fit(seed=0)
    fitted.save(saved)
    families = [rx.StudentT(4), rx.RamsayNovick(0.3, 1), rx.LogPareto(0.95)]
    theta = fitted.draws[0, :100]

    def posterior() -> rx.Posterior:
        """A new object each time, which has cached nothing."""
        return rx.Posterior(model, fitted.sample, fitted.seed)

    def influence() -> rx.InfluenceAnalyzer:
        return rx.InfluenceAnalyzer(posterior())

    subjects = dict.fromkeys(["densities", "tail_thickness", "pull"], families) | {"ellipses": pair}
    return {
        "from_formula": lambda: rx.EllipticalModel.from_formula(formula, data),
        "fit": lambda: rx.EllipticalModel(work.y, work.X).fit(seed=0),
        "log_posterior, 100 points and gradients": lambda: model.log_posterior(theta, gradient=True),
        "summary": lambda: posterior().summary(),
        "str(posterior)": lambda: str(posterior()),
        "interval": lambda: posterior().interval(0.9),
        "probability": lambda: posterior().probability("x1 > x2"),
        "modes": lambda: posterior().modes,
        "distances": lambda: posterior().distances(),
        "loo": lambda: posterior().loo(),
        "predict, the mean at every row": lambda: posterior().predict(X),
        "predict, an observation at every row": lambda: posterior().predict(X, kind="observation"),
        "predictive_draws, 100 at every row": lambda: posterior().predictive_draws(X, size=100, seed=0),
        "surprise, of every row": lambda: posterior().surprise(data),
        "to_arviz, without the log likelihood": lambda: posterior().to_arviz(log_likelihood=False),
        "save": lambda: fitted.save(saved),
        "load": lambda: rx.load(saved),
        "local_influence": lambda: influence().local_influence(),
        "sensitivity_curve": lambda: influence().sensitivity_curve(),
        "case_deletion": lambda: influence().case_deletion(),
        "prior_influence": lambda: influence().prior_influence(),
        "drop_to_flip": lambda: influence().drop_to_flip("x1"),
        "rows": lambda: influence().rows(),
        "compare": lambda: rx.compare(model, seed=0),
        "analyze": lambda: str(rx.analyze(formula, data, seed=0)),
        "to_html": lambda: report.to_html(folder / "report.html"),
        **{
            f"plots.{name}": lambda name=name: draw(getattr(plots, name), subjects.get(name, report))
            for name in plots.__all__
        },
        "RobustRegressor, fit and predict": lambda: RobustRegressor().fit(X, work.y).predict(X),
        "RobustCovariance, fit": lambda: RobustCovariance().fit(np.asarray(data)),
        "robust-ext analyze": lambda: command("analyze", table, formula),
        "robust-ext fit": lambda: command("fit", table, formula),
        "robust-ext predict": lambda: command("predict", saved, table),
    }


def measure(quick: bool) -> list[dict[str, str]]:
    rows: dict[str, dict[str, str]] = {}
    for n, p in SIZES[:1] if quick else SIZES:
        for outliers in OUTLIERS:
            label = input_label(n, p, outliers)
            print(label, file=sys.stderr)
            with tempfile.TemporaryDirectory() as folder:
                for name, call in calls(regression(n, p, outliers=outliers, seed=n), Path(folder)).items():
                    # The small input goes first and is repeated, which pays for any imports.
                    seconds = best(call, 0.05, least=2 if n < 1000 else 1).wall
                    rows.setdefault(name, {"Call": name})[label] = duration(seconds)
    return list(rows.values())
