import numpy as np
import pandas as pd
import polars
import pytest

import robust_ext as rx

from .test_sources import same_table


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    n = 900
    frame = pd.DataFrame(
        {
            "site": rng.integers(0, 24, n) + 2000,
            "kind": rng.choice(["a", "b"], n),
            "x": rng.uniform(1, 3, n),
            "w": rng.integers(0, 3, n),
        },
        index=rng.permutation(n) + 5000,
    )
    frame["y"] = frame.x * (frame.site - 2000) + rng.standard_normal(n)
    frame.loc[frame.index[::50], "x"] = np.nan
    return frame


@pytest.mark.parametrize(
    "formula", ["y ~ log(x)", "y ~ center(x)", "y ~ x + kind", "y + x ~ 1", "y ~ centred(x)"]
)
def test_each_group_is_fitted_as_if_alone(data, formula):
    shared = {"family": rx.Normal(), "weights": "w", "context": {"centred": lambda x: x - x.mean()}}
    batch = rx.fit_groups(formula, data, "site", threads=1, ess=100, **shared)
    models = [rx.EllipticalModel.from_formula(formula, rows, **shared) for _, rows in data.groupby("site")]
    same_table(batch, models, ess=100)
    assert batch[2003].model.index.equals(models[3].index)
    assert batch[2003].model.dropped.tolist() == models[3].dropped.tolist()
    pd.testing.assert_frame_equal(
        batch[2003].predict(data.tail()), models[3].fit(100, seed=batch[2003].seed).predict(data.tail())
    )


def test_a_dot_leaves_out_the_groups_and_arrays_follow_their_rows(data):
    batch = rx.fit_groups("y ~ .", data[["site", "x", "y"]], "site", rx.Normal(), offset=data.w, ess=100)
    groups = (rows for _, rows in data.groupby("site"))
    same_table(
        batch, [rx.EllipticalModel.from_formula("y ~ x", g, rx.Normal(), offset=g.w) for g in groups], ess=100
    )


def test_polars_and_dicts_give_the_same(data):
    columns = {name: data[name].tolist() for name in data}
    tables = [
        rx.fit_groups("y ~ x + kind", source, "site", rx.Normal(), ess=100).summary()
        for source in [data, columns, polars.DataFrame(columns)]
    ]
    pd.testing.assert_frame_equal(tables[0], tables[1])
    pd.testing.assert_frame_equal(tables[0], tables[2])


def test_several_keys_dates_missing_keys_and_clashing_names(data):
    data["mean"] = pd.Categorical(data.kind.where(data.w > 0), categories=["unused", "b", "a"])
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.site % 2, "D")
    batch = rx.fit_groups("y ~ 1", data, ["day", "mean"], rx.Normal(), ess=100)
    table = batch.summary().query("parameter == 'Intercept'")
    assert table.columns[:4].tolist() == ["day", "mean (label)", "parameter", "mean"]
    assert (len(batch), table.rows.sum()) == (6, len(data))
    for position, (day, kind) in enumerate(batch.labels):
        rows = data[(data.day == day) & (data["mean"].isna() if pd.isna(kind) else data["mean"] == kind)]
        assert batch.at(position).model.index.equals(rows.index)
    assert batch[pd.Timestamp("2020-01-01"), "b"].model.index.equals(batch.at(0).model.index)


def test_a_bad_group_fails_alone(data):
    row = data.index[(data.site == 2010) & data.x.notna()][0]
    data.loc[row, "x"] = 0
    data.loc[data.site == 2015, "y"] = np.nan
    data.loc[1] = {"site": 1999, "kind": "a", "x": 1.0, "w": 1, "y": 2.0}
    with pytest.warns(rx.BatchWarning):
        batch = rx.fit_groups("y ~ log(x)", data, "site", rx.Normal(), threads=1, ess=100)
    assert list(batch.errors) == [1999, 2010, 2015]
    assert "too few rows" in batch.errors[1999]
    assert f"row {row}" in batch.errors[2010]
    assert batch.summary().site.nunique() == 22


@pytest.mark.parametrize(
    ("formula", "by", "message"),
    [
        ("y ~ xx", "site", "no column 'xx'"),
        ("y ~ x", "Site", "did you mean 'site'"),
        ("y ~ x", [], "by must name"),
        ("y ~ f(x)", "site", "not one of the allowed functions"),
    ],
)
def test_mistakes_common_to_all_groups_are_raised(data, formula, by, message):
    with pytest.raises(ValueError, match=message):
        rx.fit_groups(formula, data, by)


def test_a_stray_text_cell_is_named(data):
    data["x"] = data.x.astype(object)
    data.loc[data.index[3], "x"] = "n/a"
    with pytest.warns(rx.BatchWarning):
        batch = rx.fit_groups("y ~ x", data, "site", rx.Normal(), ess=100)
    assert list(batch.errors) == [data.site.iloc[3]]
    assert f"'n/a' in row {data.index[3]}" in batch.errors[data.site.iloc[3]]
