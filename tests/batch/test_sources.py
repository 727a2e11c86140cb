import numpy as np
import pandas as pd
import pytest

import robust_ext as rx


def same_table(batch, models, **options):
    expected = rx.fit_many(models, **options).summary()
    pd.testing.assert_frame_equal(batch.summary().iloc[:, 1:], expected.iloc[:, 1:], check_exact=True)


def test_responses_give_what_their_models_give(design):
    x, Y = design
    rng = np.random.default_rng(1)
    shared = {
        "prior": {"x1": rx.priors.Normal(0, 5)},
        "weights": rng.integers(0, 3, 30),
        "family": rx.Logistic(),
    }
    errors, offsets = rng.uniform(1, 2, (2, *Y.shape))
    batch = rx.fit_responses(Y, x, relative_scale=errors, offset=offsets, ess=200, **shared)
    columns = zip(Y.T, errors.T, offsets.T, strict=True)
    same_table(
        batch,
        [rx.EllipticalModel(y, x, relative_scale=e, offset=o, **shared) for y, e, o in columns],
        ess=200,
    )


def test_frames_give_the_names_and_later_changes_do_not_matter(design):
    x, Y = design
    rows = [f"s{i}" for i in range(30)]
    Y = pd.DataFrame(Y[:, :3], rows, ["a", "b", "c"])
    batch = rx.fit_responses(Y, pd.DataFrame({"dose": x}, rows), rx.Normal(), ess=200)
    Y.iloc[:] = 0
    table = batch.summary().set_index(["response", "parameter"])
    assert batch["c"].summary().loc["dose", "mean"] == table.loc[("c", "dose"), "mean"]
    assert batch["c"].model.index.tolist() == rows
    assert batch["c"].model.response_names == ("c",)


def test_a_bad_response_fails_alone(design):
    x, Y = design
    Y[4, 1], Y[:, 2], Y[7, 3], Y[:, 4] = np.nan, 5, np.inf, np.nan
    with pytest.warns(rx.BatchWarning):
        errors = rx.fit_responses(Y, x, rx.Normal(), ess=200).errors
    assert list(errors) == [1, 2, 3, 4]
    assert "NaN in row 4" in errors[1]
    assert "constant" in errors[2]
    with pytest.warns(rx.BatchWarning):
        batch = rx.fit_responses(Y, x, rx.Normal(), missing="drop", weights=np.arange(1, 31), ess=200)
    assert list(batch.errors) == [2, 3, 4]
    assert batch[1].model.dropped.tolist() == [4]
    assert batch[1].model.weights.tolist() == [*range(1, 5), *range(6, 31)]
    assert batch.summary().query("response == 1")[["rows", "dropped"]].iloc[0].tolist() == [29, 1]


def test_faults_in_what_the_responses_share_are_raised(design):
    x, Y = design
    with pytest.raises(ValueError, match="one column for each response"):
        rx.fit_responses(Y.T, x)
    with pytest.raises(ValueError, match="x1 is NaN in row 0"):
        rx.fit_responses(Y, x * np.nan)
    with pytest.raises(ValueError, match="prior names 'x2'"):
        rx.fit_responses(Y, x, prior={"x2": rx.priors.Flat()})
    with pytest.raises(TypeError, match="family"):
        rx.fit_responses(Y, x, rx.Normal)
    with pytest.raises(ValueError, match="different indexes"):
        rx.fit_responses(pd.DataFrame(Y), pd.Series(x, index=range(1, 31)))
    with pytest.raises(ValueError, match="the same columns"):
        rx.fit_responses(pd.DataFrame(Y), x, weights=pd.DataFrame(Y**2).add_prefix("w"))
