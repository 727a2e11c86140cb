"""What each command does."""

from __future__ import annotations

import shutil
import warnings
from argparse import Namespace
from typing import Any

import pandas as pd

from robust_ext import checks, datasets, jsonable
from robust_ext.analysis import analyze
from robust_ext.batch import fit_groups
from robust_ext.cli import inputs, outputs, values
from robust_ext.cli.arguments import EXAMPLES, STANDARD_STREAM
from robust_ext.exceptions import BatchWarning, RobustWarning
from robust_ext.model import EllipticalModel, load
from robust_ext.prose import as_text
from robust_ext.report import write_report

_SHOWN_GROUP_ROWS = 60


def run(options: Namespace) -> None:
    """Carry out the parsed command."""
    if options.command == "example":
        options.data, options.formula = str(datasets.path(options.name)), EXAMPLES[options.name]
    outputs.check_destinations(options)
    if options.command == "predict":
        return _predict(options)
    if getattr(options, "copy", None):
        shutil.copyfile(options.data, options.copy)
    options.formula = inputs.quote_names(options.formula)
    if options.by:
        return _fit_groups(options)
    return _fit(options) if options.command == "fit" else _analyze(options)


def _model_options(options: Namespace, *, with_family: bool) -> dict[str, Any]:
    """The arguments of `from_formula`, the data last because they are the slowest to read."""
    chosen = {role: getattr(options, role) for role in inputs.ROW_COLUMNS}
    chosen["prior"] = values.coefficient_priors(options.prior)
    chosen["scale"] = None if options.scale is None else values.scale(options.scale)
    if with_family and options.family:
        if len(options.family) > 1:
            raise ValueError("give one --family; only analyze without --by compares several")
        chosen["family"] = values.family(options.family[0])
    return chosen | {"data": inputs.rows_to_fit(options)}


def _sampling(options: Namespace) -> dict[str, Any]:
    names = ("seed", "ess", "threads", "method")
    return {name: value for name, value in vars(options).items() if name in names}


def _analyze(options: Namespace) -> None:
    families = [values.family(text) for text in options.family] if options.family else None
    model = EllipticalModel.from_formula(options.formula, **_model_options(options, with_family=False))
    report = analyze(model, families=families, criterion=options.criterion, **_sampling(options))
    if options.save:
        report.posterior.save(options.save)
    if options.report:
        write_report(report, options.report)
    outputs.deliver(options, report, report.rows.reset_index(names="row"), report.to_dict)


def _fit(options: Namespace) -> None:
    model = EllipticalModel.from_formula(options.formula, **_model_options(options, with_family=True))
    posterior = model.fit(**_sampling(options))
    summary = posterior.summary()

    def document() -> dict[str, Any]:
        return {
            "model": model.description,
            "rows": len(model.y),
            "dropped": jsonable.plain(list(model.dropped)),
            "family": repr(model.family),
            "priors": model.prior_lines(),
            "converged": posterior.converged,
            "notes": posterior.notes(),
            "estimates": jsonable.records(summary, "name"),
            "seed": options.seed,
        }

    if options.save:
        posterior.save(options.save)
    if options.report:
        write_report(posterior, options.report)
    outputs.deliver(options, posterior, summary.reset_index(names="name"), document)


def _fit_groups(options: Namespace) -> None:
    if options.report or options.save:
        raise ValueError("--report and --save hold one fit; with --by use --output or --json")
    warnings.simplefilter("ignore", BatchWarning)  # it speaks to Python's users; ours follows
    batch = fit_groups(
        options.formula,
        by=options.by[0] if len(options.by) == 1 else options.by,
        verdict=options.command != "fit",
        **_model_options(options, with_family=True),
        **_sampling(options),
    )
    if len(batch.errors) == len(batch):
        label, reason = next(iter(batch.errors.items()))
        raise ValueError(f"no group could be fitted; for {label!r}: {reason}")
    if batch.errors or batch.unconverged:
        groups = checks.listing([*batch.errors, *batch.unconverged])
        warnings.warn(f"these groups failed or did not converge: {groups}", RobustWarning, stacklevel=1)
    table = batch.summary()

    def document() -> dict[str, Any]:
        failures = {
            name: [{"group": jsonable.plain(label), "reason": reason} for label, reason in reasons.items()]
            for name, reasons in (("errors", batch.errors), ("unconverged", batch.unconverged))
        }
        return {"model": options.formula, "estimates": _records(table), **failures, "seed": options.seed}

    outputs.deliver(options, _groups_text(batch, table, options.by), table, document)


def _groups_text(batch: object, table: pd.DataFrame, by: list[str]) -> str:
    table = table.set_index(list(table.columns[: len(by) + 1]))
    views = [table[["mean", "sd", "median", "lower", "upper", "rows"]]]
    if "status" in table:
        verdicts = table.droplevel(-1)[["rows", "status", "outliers", "outlier_rows"]]
        views.insert(0, verdicts[~verdicts.index.duplicated()])
    parts = [str(batch)]
    for view in views:
        more = len(view) - _SHOWN_GROUP_ROWS
        rest = f"\n... and {more:,} more lines; --output writes them all" * (more > 0)
        parts.append(as_text(view.head(_SHOWN_GROUP_ROWS)) + rest)
    return "\n\n".join(parts)


def _predict(options: Namespace) -> None:
    posterior = load(options.fit)
    new = inputs.rows_to_predict(options, posterior)
    results = posterior.predict(new, options.kind, options.level)
    if results.columns.nlevels > 1:
        results.columns = [f"{statistic}[{response}]" for statistic, response in results.columns]
    if options.surprise:
        results = pd.concat([results, posterior.surprise(new)], axis=1)
    shown = new.rename(columns=lambda name: f"{name} (data)" if name in ("row", *results) else name)
    table = pd.concat([shown, results], axis=1).reset_index(names="row")
    if not (options.output or options.json):
        options.output = STANDARD_STREAM
    outputs.deliver(options, None, table, lambda: _records(table))


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return jsonable.records(table.set_index(table.columns[0]), table.columns[0])
