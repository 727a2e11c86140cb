import itertools
import json

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from robust_ext import new_rows, observations
from robust_ext.formula import Design, parse
from robust_ext.frames import Frame


def read(formula, data, missing="drop", context=None, **extras):
    extras = dict.fromkeys(["weights", "relative_scale", "offset"]) | extras
    return observations.from_formula(formula, data, extras, missing, context)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    n = 60
    return pd.DataFrame(
        {
            "y": rng.normal(size=n),
            "x": rng.uniform(1, 5, n),
            "z": rng.normal(size=n),
            "g": rng.choice(["b", "c", "a"], n),
            "h": rng.choice(["u", "v"], n),
            "year": rng.choice([2001, 2010, 999], n),
        },
        index=np.arange(n) * 10,
    )


RIGHT_SIDES = [
    "1",
    "x + z",
    "0 + x",
    ".",
    "g",
    "g - 1",
    "g * h",
    "g:h",
    "0 + g:h",
    "x:g",
    "x * g * h",
    "g / x",
    "(x + z + g) ** 2",
    "C(year)",
    "C(g, Treatment('b'))",
    "C(g, Treatment(reference='c')):x",
    "C(g, contr.sum) * h",
    "C(g, Helmert) + C(year, Poly)",
    "C(g, contr.diff(backward=False))",
    "C(g, levels=['c', 'b', 'a'])",
    "log(x) + np.sqrt(x) + I(z ** 2) + {x / z}",
    "I(x > 3) + I(g == 'a') + np.where(z > 0, x, -1)",
    "I((x > 2) & (z < 0))",
    "center(x) + scale(z) + standardize(log(x))",
    "poly(x, 3) + poly(z, 2, raw=True)",
    "bs(x, df=5) * h",
    "bs(x, knots=[2, 3], degree=2)",
    "bs(x, df=5, include_intercept=True)",
    "cr(x, df=4, constraints='center')",
    "0 + cc(x, df=4)",
]


@pytest.mark.parametrize("right", RIGHT_SIDES)
def test_columns_and_names_match_formulaic(data, right):
    expected = formulaic.model_matrix(f"y ~ {right}", data, context={}).rhs
    rows = read(f"y ~ {right}", data)
    assert list(rows.layout.column_names) == list(expected.columns)
    np.testing.assert_allclose(rows.table, np.column_stack([expected, data["y"]]).astype(float), atol=1e-13)


@pytest.mark.parametrize("right", RIGHT_SIDES)
def test_a_design_rebuilt_from_json_treats_a_few_rows_as_it_did_in_the_fit(data, right):
    rows = read(f"y ~ {right}", data)
    design = Design.from_dict(json.loads(json.dumps(rows.layout.design.to_dict())))
    X = np.empty((3, len(design.column_names)))
    design.write_predictors(Frame(data.iloc[:3]), X)
    np.testing.assert_allclose(X, rows.table[:3, :-1], atol=1e-13)


def test_any_choice_of_terms_has_full_rank_and_matches_formulaic():
    rng = np.random.default_rng(1)
    cells = [*itertools.product("ab", "uvw", "pq")] * 4
    data = pd.DataFrame(cells, columns=["g", "h", "f"]).assign(x=rng.normal(size=48), y=0.0)
    terms = [":".join(t) for size in (1, 2, 3) for t in itertools.permutations("ghfx", size)]
    for _ in range(25):
        formula = f"y ~ {rng.integers(2)} + " + " + ".join(rng.choice(terms, rng.integers(1, 5)))
        X = read(formula, data).table[:, :-1]
        assert np.linalg.matrix_rank(X) == X.shape[1], formula
        np.testing.assert_array_equal(X, formulaic.model_matrix(formula, data).rhs, err_msg=formula)


def test_a_natural_spline_is_not_collinear_with_the_intercept(data):
    X = read("y ~ cr(x, df=4)", data).table[:, :-1]
    whole = formulaic.model_matrix("0 + cr(x, df=4)", data)
    assert X.shape[1] == np.linalg.matrix_rank(X) == np.linalg.matrix_rank(np.hstack([X, whole])) == 4


@pytest.mark.parametrize(
    "convert",
    [
        lambda data: data.to_dict("list"),
        lambda data: data.to_records(),
        lambda data: data.convert_dtypes(),
        lambda data: data.convert_dtypes(dtype_backend="pyarrow"),
        lambda data: data.astype(object),
        lambda data: data.astype({"g": "category"}),
        lambda data: pa.Table.from_pandas(data),
        lambda data: pl.from_pandas(data),
        lambda data: pl.from_pandas(data).cast({"g": pl.Enum(["a", "b", "c", "unused"])}),
        lambda data: pl.from_pandas(data).cast({"g": pl.Categorical}),
    ],
)
def test_every_kind_of_frame_gives_the_same_table(data, convert):
    data.loc[20, "g"] = None
    data.loc[50, "x"] = np.nan
    formula = "y ~ log(x) * g + C(year)"
    expected, rows = read(formula, data.dropna()), read(formula, convert(data))
    assert rows.layout.column_names == expected.layout.column_names
    np.testing.assert_array_equal(rows.table, expected.table)
    assert list(rows.dropped) in ([20, 50], [2, 5])


def test_categories_keep_their_declared_order_and_lose_unused_ones(data):
    data["g"] = pd.Categorical(data["g"], ["unused", "c", "a", "b"])
    data["band"] = pd.cut(data["x"], [0, 3, 6])
    assert read("y ~ g + band", data).layout.column_names == (
        "Intercept",
        "g[T.a]",
        "g[T.b]",
        "band[T.(3, 6]]",
    )


@pytest.mark.parametrize(
    "name", ["air flow", "größe", "µg", "yield", "Sepal.Length", "a/b", "1st", "it's", "C"]
)
def test_awkward_names_work_alone_inside_functions_and_through_the_dot(data, name):
    data = data[["y", "x"]].rename(columns={"x": name})
    rows = read(f"y ~ `{name}` + log(`{name}`) + sqrt(Q({name!r}))", data)
    assert rows.layout.column_names == ("Intercept", name, f"log({name})", f"sqrt({name})")
    np.testing.assert_allclose(rows.table[:, 2], np.log(data[name]))
    assert read("y ~ .", data).layout.column_names == ("Intercept", name)


@pytest.mark.parametrize("name", ["größe", "µg", "yield", "Sepal.Length", "scale"])
def test_names_without_spaces_need_no_backticks(data, name):
    rows = read(f"log({name}) ~ z", data.rename(columns={"x": name}))
    np.testing.assert_allclose(rows.table[:, -1], np.log(data["x"]))


def test_the_dot_leaves_out_responses_and_weights(data):
    rows = read("log(x) ~ . - g - h", data, weights="year")
    assert rows.layout.column_names == ("Intercept", "y", "z")


def test_a_formula_tells_its_columns_without_data():
    formula = parse("log(y) + w ~ C(g, Sum) * `a b` + sin(2 * np.pi * t)")
    assert formula.columns == ("y", "w", "g", "a b", "t")
    assert formula.categorical == ("g",)


def test_transforms_learn_only_from_the_rows_that_are_kept(data):
    data.loc[0, ["y", "x", "g"]] = [np.nan, 1000, "lonely"]
    formula = "y ~ center(x) + g"
    np.testing.assert_array_equal(read(formula, data).table, read(formula, data.iloc[1:]).table)


def test_weights_count_as_copies_in_knots_and_categories(data):
    data["w"] = np.arange(len(data)) % 4
    data.loc[0, ["x", "g"]] = [1000, "lonely"]
    formula = "y ~ bs(x, df=5) + center(z) + g"
    weighted, copied = read(formula, data, weights="w"), read(formula, data.loc[data.index.repeat(data["w"])])
    np.testing.assert_allclose(np.repeat(weighted.table, weighted.weights.astype(int), axis=0), copied.table)


def test_context_supplies_functions_and_constants(data):
    context = {"hinge": lambda x, at: np.maximum(x - at, 0), "knot": 2.5, "unused": object()}
    rows = read("y ~ hinge(x, knot)", data, context=context)
    np.testing.assert_array_equal(rows.table[:, 1], np.maximum(data["x"] - 2.5, 0))
    saved = json.loads(json.dumps(rows.layout.design.to_dict()))
    with pytest.raises(ValueError, match="calls hinge"):
        Design.from_dict(saved)
    assert Design.from_dict(saved, context).context == {"knot": 2.5, "hinge": context["hinge"]}


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ Year", "no column 'Year'; did you mean 'year'"),
        ("y ~ log(yeer)", "did you mean 'year'"),
        ("x + z", 'needs one "~"'),
        ("~ x", "needs a response"),
        ("y ~ x +", "cannot read the formula"),
        ("y ~ log(x", "cannot read the formula"),
        ("y ~ air flow", "backticks"),
        ("y ~ x + (1 | g)", "group effects"),
        ("y ~ x + x^2", "inside I"),
        ("y ~ log(x)**2", "inside I"),
        ("y - x ~ z", "inside I"),
        ("y ~ I(x ^ 2)", r"power with \*\*"),
        ("y ~ x + offset(z)", "offset= instead"),
        ("y ~ " + "*".join(f"x{j}" for j in range(40)), "the limit"),
        ("y ~ (x + (. + g) ** 9) ** 2", "the limit"),
        ("y ~ 2:x", "bare value 2"),
        ("y ~ I(2)", "one value for each row"),
        ("g ~ x", "column 'g' must hold numbers, but has the text '.' in row 0"),
        ("y ~ log(g)", "column 'g' must hold numbers"),
        ("y ~ log(x - x)", r"log\(x - x\) is -inf in row 0"),
        ("y ~ sqrt(-x)", "is NaN in row 0"),
        ("poly(x, 2) ~ z", "must be one column"),
        ("y ~ C(g, Treatment('d'))", "contrasts"),
        ("y ~ C(g, levels=['a', 'b'])", "'c' is not one of its categories"),
        ("y ~ I(x - np.mean(x))", "not one of the allowed functions"),
        ("y ~ I(x - x.mean())", "not one of the allowed functions"),
        ("y ~ open('f')", "not one of the allowed functions"),
        ("y ~ I(x[0])", "not allowed"),
        ("y ~ I(x, *z)", "not allowed"),
        ("y ~ I(log(x).real)", "not allowed"),
        ("y ~ log(x, x)", "read-only"),
        ("y ~ I(x + 9 ** 9 ** 9)", "inf in row 0"),
        ("y ~ bs(x, df=10 ** 9)", "limit"),
        ("y ~ poly(x, 10 ** 9)", "limit"),
    ],
)
def test_mistakes_in_a_formula_are_explained(data, formula, message):
    with pytest.raises(ValueError, match=message):
        read(formula, data)


@pytest.mark.parametrize("dtype", [object, "str"])
def test_one_stray_cell_does_not_make_categories_of_numbers(data, dtype):
    data["x"] = data["x"].astype(object)
    data.loc[70, "x"] = "n.a."
    data["x"] = data["x"].astype(dtype)
    with pytest.raises(ValueError, match=r"column 'x'.*'n\.a\.' in row 70"):
        read("y ~ x", data)
    assert len(read("y ~ C(x)", data).layout.column_names) == len(data)


def test_numbers_written_as_text_are_categories_only_if_they_are_a_few_codes(data):
    assert len(read("y ~ v", data.assign(v=["1", "2", "3"] * 20)).layout.column_names) == 3
    for values in (["1,5", "2,5"] * 30, ["1.5", "2.5"] * 30, [str(i) for i in range(60)]):
        with pytest.raises(ValueError, match=r"make the column numeric, or write C\(v\)"):
            read("y ~ v", data.assign(v=values))


def test_dates_and_repeated_names_are_refused(data):
    with pytest.raises(TypeError, match="column 'day' holds dates"):
        read("y ~ day", data.assign(day=pd.date_range("2020-01-01", periods=len(data))))
    with pytest.raises(ValueError, match="more than one column called 'x'"):
        read("y ~ x", data.rename(columns={"z": "x"}))


def test_missing_values_can_be_refused(data):
    data.loc[30, "x"] = np.nan
    with pytest.raises(ValueError, match="column 'x' has no value in row 30"):
        read("y ~ z + x", data, missing="raise")
    with pytest.raises(ValueError, match="there are none in 'z'"):
        read("y ~ z + x", data.assign(z=np.nan))


def test_new_rows_match_categories_by_value_whatever_their_type(data):
    layout = read("y ~ C(year)", data).layout
    rows = new_rows.read(layout, {"year": [2010.0, None, 999]})
    np.testing.assert_array_equal(rows.spread(rows.X), [[1, 0, 1], [np.nan] * 3, [1, 0, 0]])
