"""What a formula learns from its data, and how it then turns any rows into columns of numbers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robust_ext import limits
from robust_ext.formula.expression import Expression, Scope, expression, is_built_in_value, recode
from robust_ext.formula.terms import Block, Formula, full_rank_blocks
from robust_ext.frames import Categories, Frame, categorize

_NATURAL_SPLINES = ("cr", "cs", "cc")


@dataclass(frozen=True)
class _Basis:
    """A numeric factor: its columns, what to append to its name for each, and whether they add up to 1."""

    columns: list[NDArray[Any]]
    suffixes: list[str]
    spans_intercept: bool = False


@dataclass(frozen=True)
class _Coded:
    """A factor's part in one block. Row i of it is matrix[codes[i]], or is read from `columns`."""

    names: list[str]
    columns: list[NDArray[Any]]
    matrix: NDArray[np.float64] | None = None

    def rows(self, rows: slice) -> NDArray[Any]:
        if self.matrix is not None:
            return self.matrix[self.columns[0][rows]]
        if len(self.columns) == 1:
            return self.columns[0][rows, None]
        return np.stack([column[rows] for column in self.columns], axis=1)


def _evaluate(factor: Expression, scope: Scope) -> _Basis | Categories:
    value = factor.evaluate(scope)
    if isinstance(value, Categories):
        return value
    details = getattr(value, "__formulaic_metadata__", None)
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, dict):
        fields, columns = list(value), [np.asarray(column) for column in value.values()]
    elif (value := np.asarray(value)).ndim == 2:
        fields, columns = getattr(details, "column_names", None) or [*range(value.shape[1])], list(value.T)
    else:
        fields, columns = [None], [value]
    if not columns or any(column.shape != (scope.frame.size,) for column in columns):
        raise ValueError(f"{factor.label} must give one value for each row")
    if fields == [None] and value.dtype.kind in "OU":
        return replace(categorize(value), deliberate=True)
    if any(column.dtype.kind not in "biuf" for column in columns):
        raise TypeError(f"{factor.label} must give real numbers")
    spans_intercept = getattr(details, "spans_intercept", False) or (
        factor.outer_function in _NATURAL_SPLINES and scope.states[factor.label]["constraints"] is None
    )
    return _Basis(columns, ["" if name is None else f"[{name}]" for name in fields], spans_intercept)


def _code_categories(label: str, column: Categories, reduced: bool) -> _Coded:
    levels, contrasts = column.levels, column.contrasts
    if contrasts is None or not reduced or len(levels) == 1:
        names = [f"{label}[{'T.' * reduced}{level}]" for level in levels[reduced:]]
        return _Coded(names, [column.codes], np.eye(len(levels))[:, reduced:])

    from formulaic.transforms.contrasts import Contrasts, CustomContrasts

    try:
        contrasts = contrasts() if isinstance(contrasts, type) else contrasts
        contrasts = contrasts if isinstance(contrasts, Contrasts) else CustomContrasts(contrasts)
        coding = contrasts.get_coding_matrix(levels)
    except (ValueError, TypeError, LookupError) as error:
        raise ValueError(f"the contrasts of {label} do not suit its categories: {error}") from error
    pattern = contrasts.get_factor_format(levels)
    names = [pattern.format(name=label, field=field) for field in coding.columns]
    return _Coded(names, [column.codes], coding.to_numpy(dtype=float))


def _levels_in_use(factor: Expression, column: Categories, frame: Frame) -> list[Any]:
    frame.refuse_spoilt_numbers(column, factor.label)
    used = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:] > 0
    levels = column.levels if column.keep_unused else list(itertools.compress(column.levels, used))
    if len(levels) > limits.MOST_COLUMNS:
        raise ValueError(
            f"{factor.label} has {len(levels):,} categories; the limit is {limits.MOST_COLUMNS:,}"
        )
    return levels


@dataclass(frozen=True)
class Design:
    """A formula with its categories, knots and centres fixed. It keeps no data."""

    text: str
    responses: tuple[Expression, ...]
    blocks: tuple[Block, ...]
    levels: dict[Expression, list[Any]]
    states: dict[str, dict[Any, Any]]
    context: dict[str, Any]
    column_names: tuple[str, ...] = ()
    column_terms: tuple[str, ...] = ()
    """For each column, the term that it belongs to."""

    @classmethod
    def learn(cls, formula: Formula, frame: Frame, context: Mapping[str, Any] | None = None) -> Design:
        """Fix a formula's columns from `frame`, which must have no missing values in the columns used."""
        used = (*formula.responses, *formula.factors)
        wanted = {name for f in used for name in (*f.functions, *(v for v in f.variables if v not in frame))}
        supplied = {name: value for name, value in (context or {}).items() if name in wanted}
        scope = Scope(frame, supplied)
        levels, spanning = {}, set()
        for factor in used:
            value = _evaluate(factor, scope)
            if isinstance(value, Categories) and factor not in formula.responses:
                levels[factor] = _levels_in_use(factor, value, frame)
            if factor in levels or getattr(value, "spans_intercept", False):
                spanning.add(factor)

        seen: set[frozenset[Expression]] = set()
        blocks = [(term, block) for term in formula.terms for block in full_rank_blocks(term, spanning, seen)]
        design = cls(
            formula.text, formula.responses, tuple(b for _, b in blocks), levels, scope.states, supplied
        )
        names: list[str] = []
        terms: list[str] = []
        for (term, _), parts in zip(blocks, design._coded_blocks(frame), strict=True):
            limits.check_size(frame.size, len(names) + math.prod(len(part.names) for part in parts), 1)
            combinations = itertools.product(*(part.names for part in reversed(parts)))
            names += [":".join(reversed(combination)) or "Intercept" for combination in combinations]
            terms += [":".join(factor.label for factor in term) or "Intercept"] * (len(names) - len(terms))
        return replace(design, column_names=tuple(names), column_terms=tuple(terms))

    @property
    def intercept(self) -> bool:
        """Whether the first column is the intercept."""
        return self.blocks[:1] == ((),)

    @property
    def factors(self) -> tuple[Expression, ...]:
        """The distinct factors of the right-hand side."""
        return tuple(dict.fromkeys(factor for block in self.blocks for factor, _ in block))

    def columns_of(self, factors: tuple[Expression, ...]) -> tuple[str, ...]:
        """The data's columns that `factors` read."""
        names = (
            name
            for factor in factors
            for name in factor.variables
            if factor.is_column or not (name in self.context or is_built_in_value(name))
        )
        return tuple(dict.fromkeys(names))

    @property
    def categories(self) -> dict[str, list[Any]]:
        """The categories of each column that is used as categories."""
        return {
            name: levels
            for factor, levels in self.levels.items()
            for name in (factor.variables if factor.is_column else factor.categorical)
        }

    def _code(self, factor: Expression, reduced: bool, scope: Scope) -> _Coded:
        value = _evaluate(factor, scope)
        if factor in self.levels:
            try:
                column = value if isinstance(value, Categories) else categorize(value.columns[0])
                column = recode(column, self.levels[factor])
            except ValueError as error:
                raise ValueError(f"in {factor.label}, {error}") from None
            return _code_categories(factor.label, column, reduced)
        if isinstance(value, Categories):
            value = _Basis([scope.frame.require_numbers(value, factor.label)], [""])
        return _Coded([factor.label + suffix for suffix in value.suffixes[reduced:]], value.columns[reduced:])

    def _coded_blocks(self, frame: Frame) -> Iterator[list[_Coded]]:
        """One block at a time, so that the transformed columns never all exist at once."""
        scope = Scope(frame, self.context, self.states)
        for block in self.blocks:
            yield [self._code(factor, reduced, scope) for factor, reduced in block]

    def write_predictors(self, frame: Frame, out: NDArray[np.float64]) -> None:
        """Fill `out`, of shape (rows, p), from a frame with no missing values in the columns used."""
        start = 0
        for parts in self._coded_blocks(frame):
            width = math.prod(len(part.names) for part in parts)
            for rows in limits.row_chunks(frame.size if width else 0, width):
                out[rows, start : start + width] = _product([part.rows(rows) for part in parts])
            start += width
        if start != out.shape[1]:
            raise ValueError(f"{self.text!r} gives {start} columns here, but gave {out.shape[1]} in the fit")

    def write_responses(self, frame: Frame, out: NDArray[np.float64]) -> None:
        """Fill `out`, of shape (rows, k)."""
        scope = Scope(frame, self.context, self.states)
        for place, response in enumerate(self.responses):
            columns = self._code(response, False, scope).columns
            if len(columns) != 1:
                raise ValueError(f"the response {response.label} must be one column; join several with +")
            out[:, place] = columns[0]

    def to_dict(self) -> dict[str, Any]:
        """A description in JSON types. The user's own functions are left out: they cannot be saved."""
        return {
            "text": self.text,
            "responses": [response.source for response in self.responses],
            "blocks": [[[factor.source, reduced] for factor, reduced in block] for block in self.blocks],
            "levels": {factor.source: levels for factor, levels in self.levels.items()},
            "states": _to_json(self.states),
            "constants": _to_json({name: v for name, v in self.context.items() if not callable(v)}),
            "column_names": list(self.column_names),
            "column_terms": list(self.column_terms),
        }

    @classmethod
    def from_dict(cls, description: Mapping[str, Any], context: Mapping[str, Any] | None = None) -> Design:
        """The design that `to_dict` described. Nothing is evaluated, and unknown functions are refused."""
        design = cls(
            str(description["text"]),
            tuple(map(expression, description["responses"])),
            tuple(tuple((expression(f), bool(cut)) for f, cut in block) for block in description["blocks"]),
            {expression(source): list(levels) for source, levels in description["levels"].items()},
            _from_json(description["states"]),
            _from_json(description["constants"]),
            tuple(description["column_names"]),
            tuple(description["column_terms"]),
        )
        for factor in (*design.responses, *design.factors):
            factor.check_functions(context or {})
            design.context.update(
                (name, f) for name, f in (context or {}).items() if name in factor.functions
            )
        return design


def _product(parts: list[NDArray[Any]]) -> NDArray[Any] | float:
    """Every product of one column from each part, those of the first part varying fastest."""
    if not parts:
        return 1.0
    result = parts[0]
    for part in parts[1:]:
        with np.errstate(all="ignore"):
            result = np.multiply(part[:, :, None], result[:, None, :], dtype=float).reshape(len(part), -1)
    return result


def _to_json(value: Any) -> Any:
    """JSON has neither arrays nor keys that are integers, and the transforms' states have both."""
    if isinstance(value, Mapping):
        return {"items": [[key, _to_json(item)] for key, item in value.items()]}
    if isinstance(value, (list, tuple, range)):
        return [_to_json(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "__array__"):
        return {"array": np.asarray(value).tolist()}
    if value is not None and not isinstance(value, (str, int, float)):
        raise TypeError(f"the formula's context holds a {type(value).__name__}, which cannot be saved")
    return value


def _from_json(value: Any) -> Any:
    match value:
        case {"items": items}:
            return {key: _from_json(item) for key, item in items}
        case {"array": items}:
            return np.array(items)
        case list():
            return [_from_json(item) for item in value]
    return value
