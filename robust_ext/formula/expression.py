"""An interpreter for the small part of Python that formulas and hypotheses may use."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robust_ext import checks, limits
from robust_ext.frames import Categories, Frame, categorize

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.And: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Or: np.logical_or,
    ast.Invert: np.logical_not,
    ast.Not: np.logical_not,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.In: np.isin,
    ast.NotIn: functools.partial(np.isin, invert=True),
}
_SYNTAX = (
    *(ast.Name, ast.Load, ast.Constant, ast.Call, ast.keyword, ast.List, ast.Tuple),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, *_OPERATORS),
)

# Only functions that treat each row alone: np.mean would mean something else on new rows.
_ROWWISE = """abs absolute arccos arccosh arcsin arcsinh arctan arctan2 arctanh cbrt ceil clip cos cosh
    deg2rad exp exp2 expm1 floor hypot isin log log10 log1p log2 logical_and logical_not logical_or maximum
    minimum power radians reciprocal round sign sin sinh sqrt square tan tanh where""".split()  # noqa: SIM905
_STATEFUL = ("bs", "cc", "cr", "cs", "center", "poly", "scale", "standardize")
_CONTRASTS = (
    *("Treatment", "Sum", "Helmert", "Diff", "Poly"),
    *("contr.treatment", "contr.SAS", "contr.sum", "contr.helmert", "contr.diff", "contr.poly"),
)


def _as_categories(values: Any, contrasts: Any = None, *, levels: Any = None) -> Categories:
    """The formula function C."""
    column = values if isinstance(values, Categories) else categorize(np.asarray(values))
    column = replace(column, contrasts=contrasts, deliberate=True)
    if levels is None:
        return column
    return replace(recode(column, np.asarray(levels, dtype=object).tolist()), keep_unused=True)


def recode(column: Categories, levels: list[Any]) -> Categories:
    """`column` with its codes pointing into `levels`. A label that is not among them is an error."""
    place = {level: code for code, level in enumerate(levels)}
    codes = np.array([*(place.get(level, -1) for level in column.levels), -1])[column.codes]
    if codes.min(initial=0) < 0:
        label = column.values()[codes.argmin()]
        raise ValueError(f"{label!r} is not one of its categories; {checks.suggestion(label, levels)}")
    return replace(column, codes=codes, levels=levels)


_PLAIN: dict[str, Any] = {
    **{prefix + name: getattr(np, name) for name in _ROWWISE for prefix in ("", "np.", "numpy.")},
    "I": lambda value: value,
    "C": _as_categories,
}
_CONSTANTS = {"np.pi": np.pi, "np.e": np.e, "np.inf": np.inf, "pi": np.pi}
FUNCTIONS = frozenset([*_PLAIN, *_STATEFUL, *_CONTRASTS])
_TAKE_TEXT = ("I", "where", "isin")


def _built_in(name: str) -> Any:
    if name in _PLAIN or name in _CONSTANTS:
        return _PLAIN.get(name, _CONSTANTS.get(name))
    from formulaic.transforms import TRANSFORMS

    group, _, member = name.partition(".")
    return getattr(TRANSFORMS[group], member) if member else TRANSFORMS[name]


def is_built_in_value(name: str) -> bool:
    """Whether `name` means something by itself, when the data have no such column."""
    return name in _CONSTANTS or name in _CONTRASTS


class _JoinNames(ast.NodeTransformer):
    """Turns `np.log`, `Sepal.Length` and `Q("any text")` into single names, so no attribute is looked up."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = self.visit(node.value)
        return ast.Name(f"{owner.id}.{node.attr}", ast.Load()) if isinstance(owner, ast.Name) else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
                return ast.Name(name, ast.Load())
        return self.generic_visit(node)


@dataclass
class Scope:
    """What an expression can see: columns, the user's own names, and what transforms have learned."""

    frame: Frame
    context: Mapping[str, Any] = field(default_factory=dict)
    states: dict[str, dict[Any, Any]] = field(default_factory=dict)


class Expression:
    """A parsed expression, checked against the allowed syntax."""

    def __init__(self, source: str) -> None:
        self.source = source
        try:
            self._tree = _JoinNames().visit(ast.parse(source.strip(), mode="eval").body)
            self.label = ast.unparse(self._tree)
        except (SyntaxError, RecursionError, MemoryError):
            raise ValueError(f"cannot read the expression {source[:200]!r}") from None
        nodes = list(ast.walk(self._tree))
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        if any(isinstance(node, ast.BitXor) for node in nodes):
            raise ValueError(f"in {self.label}, write a power with ** and not with ^")
        if not all(isinstance(node, _SYNTAX) for node in nodes) or not all(map(_is_plain_call, calls)):
            raise ValueError(
                f"{self.label} is not allowed: an expression may hold only names, numbers, text, lists, "
                "arithmetic, comparisons and calls of functions"
            )
        called = [call.func for call in calls]
        self.functions = _names(called)
        self.variables = _names([node for node in nodes if node not in called])
        self.categorical = _names([arg for call in calls if _name(call) == "C" for arg in call.args[:1]])
        self.is_column = isinstance(self._tree, ast.Name)
        self.outer_function = _name(self._tree) if isinstance(self._tree, ast.Call) else None
        self.is_stateful = any(name in _STATEFUL for name in self.functions)
        self._state_keys = {call: ast.unparse(call) for call in calls if _name(call) in _STATEFUL}

    def __reduce__(self) -> tuple[Callable[[str], Expression], tuple[str]]:
        return expression, (self.source,)

    def check_functions(self, context: Mapping[str, Any]) -> None:
        """Refuse any function that is neither on the allow-list nor supplied by the user."""
        for name in self.functions:
            if name not in FUNCTIONS and not callable(context.get(name)):
                raise ValueError(
                    f"{self.label} calls {name}, which is not one of the allowed functions; compute the "
                    f"column beforehand, or supply the function with context={{{name!r}: ...}}"
                )

    def evaluate(self, scope: Scope) -> Any:
        """The expression's value. Invalid arithmetic gives NaN or inf, for the caller to report by row."""
        if self.is_column:
            return scope.frame.column(self.label)
        self.check_functions(scope.context)
        try:
            with np.errstate(all="ignore"):
                return self._value(self._tree, scope)
        except (ValueError, TypeError, ArithmeticError, LookupError, AttributeError) as error:
            raise ValueError(f"cannot evaluate {self.label}: {error}") from error

    def _value(self, node: Any, scope: Scope) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return _look_up(name, scope)
            case ast.List(items) | ast.Tuple(items):
                return [self._value(item, scope) for item in items]
            case ast.UnaryOp(operator, operand):
                return self._apply(operator, [operand], scope)
            case ast.BinOp(left, operator, right):
                return self._apply(operator, [left, right], scope)
            case ast.BoolOp(operator, operands):
                values = [self._operand(operand, scope) for operand in operands]
                return functools.reduce(_OPERATORS[type(operator)], values)
            case ast.Compare(left, operators, rights):
                return self._compare(operators, [left, *rights], scope)
        return self._call(node, scope)

    def _operand(self, node: Any, scope: Scope, text: bool = False) -> Any:
        """A value to compute with: columns become read-only floats, or labels where `text` is welcome."""
        value = self._value(node, scope)
        if isinstance(value, Categories):
            value = value.values() if text else scope.frame.require_numbers(value, ast.unparse(node))
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            value = np.asarray(value, dtype=float).view()
            value.flags.writeable = False
        return value

    def _apply(self, operator: ast.AST, operands: list[Any], scope: Scope) -> Any:
        values = [np.asarray(self._operand(operand, scope), dtype=float) for operand in operands]
        result = _OPERATORS[type(operator)](*values)
        # A constant such as -1 may be a category's label or a count, so it has to stay an integer.
        return int(result) if isinstance(result, float) and result.is_integer() else result

    def _compare(self, operators: list[ast.cmpop], operands: list[Any], scope: Scope) -> Any:
        text = all(isinstance(op, (ast.Eq, ast.NotEq, ast.In, ast.NotIn)) for op in operators)
        values = [self._operand(operand, scope, text) for operand in operands]
        pairs = zip(operators, values, values[1:], strict=False)
        return functools.reduce(np.logical_and, [_OPERATORS[type(op)](a, b) for op, a, b in pairs])

    def _call(self, node: ast.Call, scope: Scope) -> Any:
        name = _name(node)
        options = {str(keyword.arg): self._value(keyword.value, scope) for keyword in node.keywords}
        if name == "C":
            return _as_categories(*(self._value(argument, scope) for argument in node.args), **options)
        text = name not in FUNCTIONS or name.rpartition(".")[2] in _TAKE_TEXT
        arguments = [self._operand(argument, scope, text) for argument in node.args]
        if name not in FUNCTIONS:
            return scope.context[name](*arguments, **options)
        if name in _STATEFUL:
            _check_width(name, arguments, options, scope.frame.size)
            options["_state"] = scope.states.setdefault(self._state_keys[node], {})
        return _built_in(name)(*arguments, **options)


def _check_width(name: str, arguments: list[Any], options: dict[str, Any], rows: int) -> None:
    """Refuse a basis that is too wide before any of it is computed."""
    positions = {"poly": [1], "bs": [1, 3], "cr": [1], "cs": [1], "cc": [1]}.get(name, [])
    sizes = [
        options.get("df"),
        options.get("degree"),
        *(arguments[i] for i in positions if i < len(arguments)),
    ]
    limits.check_size(rows, max((size for size in sizes if isinstance(size, int)), default=1), 1)


def _look_up(name: str, scope: Scope) -> Any:
    if name not in scope.frame:
        if name in scope.context:
            return scope.context[name]
        if is_built_in_value(name):
            return _built_in(name)
    return scope.frame.column(name)


def _is_plain_call(call: ast.Call) -> bool:
    options = [keyword.arg for keyword in call.keywords]
    return isinstance(call.func, ast.Name) and all(
        name and name[0] != "_" and name != "out" for name in options
    )


def _name(call: ast.Call) -> str:
    return getattr(call.func, "id", "")


def _names(nodes: list[Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name)))


@functools.lru_cache(maxsize=4096)
def expression(source: str) -> Expression:
    """The parsed form of `source`."""
    return Expression(source)
