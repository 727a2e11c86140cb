"""Reading the columns that a command needs."""

from __future__ import annotations

import keyword
import re
from argparse import Namespace
from collections.abc import Collection, Iterable

import pandas as pd

from robust_ext import formula
from robust_ext.cli import changes
from robust_ext.posterior import Posterior
from robust_ext.tables import read_table

ROW_COLUMNS = ("weights", "relative_scale", "offset")
_QUOTED_OR_NAME = re.compile(
    rf"""`[^`]*`|"[^"]*"|'[^']*'|(?P<change>{changes.CHANGE})|(?P<words>(?<![\w.])[^\W\d]\w*(?: +\w+)+)"""
)
_ANY_OTHER = "_any_other_column_"


def quote_names(text: str) -> str:
    """Put backticks around `air flow` and `diff(x)`, which name columns. A shell would eat the user's own."""

    def quote(match: re.Match[str]) -> str:
        is_name = match["words"] and not any(map(keyword.iskeyword, match["words"].split()))
        return f"`{match[0]}`" if is_name or match["change"] else match[0]

    return _QUOTED_OR_NAME.sub(quote, text)


def rows_to_fit(options: Namespace) -> pd.DataFrame:
    """The columns that the formula and the options name."""
    parsed = formula.parse(options.formula, [_ANY_OTHER])
    columns = [name for name in parsed.columns if name != _ANY_OTHER]
    groups = [name for name in options.by if name not in columns]
    columns += filter(None, (getattr(options, role) for role in ROW_COLUMNS))
    table = _read(options, columns, parsed.categorical, groups, others=_ANY_OTHER in parsed.columns)
    for name in groups:  # read as text to keep 007 apart from 7; plain integers should sort as numbers
        if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", str(cell)) for cell in table[name].unique()):
            table[name] = table[name].astype("int64")
    return table


def rows_to_predict(options: Namespace, posterior: Posterior) -> pd.DataFrame:
    """The columns that a saved fit needs, with its categories read as they were then."""
    model = posterior.model
    roles = ["offset", *["relative_scale"] * (options.kind == "observation" or options.surprise)]
    sources = {role: column for role, column in model.layout.sources.items() if role in roles}
    columns = [*model.predictors, *sources.values()]
    if options.surprise:
        columns += formula.parse(model.formula, columns).columns if model.formula else model.response_names
    text = [name for name, levels in model.categories.items() if all(isinstance(x, str) for x in levels)]
    try:
        return _read(options, columns, (), text)
    except ValueError as error:
        for role, column in sources.items():
            if repr(column) in str(error):
                reason = f"the fit's --{role.replace('_', '-')}, which these predictions need too"
                raise ValueError(f"{error} ({column!r} is {reason})") from error
        raise


def _read(
    options: Namespace,
    columns: list[str],
    categories: Collection[str],
    text: Iterable[str],
    others: bool = False,
) -> pd.DataFrame:
    text = list(text)
    only_labels = options.label is not None and options.label not in (*columns, *text)
    text += [options.label] * only_labels
    table = read_table(
        options.data,
        [*map(changes.source, columns), *text],
        others=others,
        categories=categories,
        text=text,
        na=options.na,
        encoding=options.encoding,
        separator=options.separator,
        decimal=options.decimal,
        header_line=options.header_line,
    )
    derived = [name for name in columns if changes.source(name) != name]
    for name in derived:
        table[name] = changes.derive(name, table, getattr(options, "by", []))
    table = table.drop(columns=list(set(map(changes.source, derived)).difference(columns, text)))
    if options.label is not None:
        labels = table.pop(options.label) if only_labels else table[options.label]
        table.index = pd.Index(
            labels.astype(object).where(labels.notna(), table.index.to_series()), name="row"
        )
    return table
