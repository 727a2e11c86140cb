"""Tables 1 to 4 of Passarin (2004), beside the values printed there.

The paper does not print its sample. Its six analytic figures determine the one below to within 4e-5.
The printed values carry the Monte Carlo error of the paper's own sampler: up to 0.014 in a mean, and a
factor of 12 in one LI*.
"""

from __future__ import annotations

import math

import pandas as pd

import robust_ext as rx

CLEAN = [0.5375, 1.0945, 1.4222]
CONTAMINATED = [*CLEAN, -5.0]
COLUMNS = ["mean", "median", "variance", "LI*"]
PRINTED_CLEAN = {
    rx.Normal(): (0.9862, 0.9858, 0.0625, 0.0065),
    rx.StudentT(15): (0.9875, 0.9872, 0.0697, 0.0123),
    rx.ExponentialPower(0.2): (0.9996, 1.0037, 0.0639, 0.0183),
    rx.ExponentialPower(0.5): (1.0038, 1.0149, 0.0669, 0.0249),
    rx.ExtendedPower(8, 0): (0.9953, 0.9966, 0.0764, 0.0162),
    rx.RamsayNovick(0.03, 2): (0.9798, 0.9803, 0.0699, 0.0173),
    rx.RamsayNovick(0.3, 1): (0.9663, 0.9737, 0.1020, 0.0553),
}
PRINTED_CONTAMINATED = {
    rx.Normal(): (-0.4384, -0.4392, 0.0469, 7.02e25),
    rx.StudentT(15): (0.8032, 0.8067, 0.0754, 91.9854),
    rx.ExponentialPower(0.2): (0.0407, 0.0464, 0.0825, 2.52e16),
    rx.ExponentialPower(0.5): (0.5207, 0.5295, 0.0832, 6.5e7),
    rx.ExtendedPower(8, 0): (0.8805, 0.8857, 0.0823, 3.4226),
    rx.RamsayNovick(0.03, 2): (0.9776, 0.9761, 0.0703, 147.8905),
    rx.RamsayNovick(0.3, 1): (0.9270, 0.9309, 0.1028, 0.3508),
}
# LI* under Student-t rests on a difference of 0.025 between two means, so it needs many draws.
ESS = 200_000


def model(sample: list[float], family: rx.Family) -> rx.EllipticalModel:
    return rx.EllipticalModel(sample, family=family, prior=rx.priors.Normal(0.5, 1), scale=math.sqrt(0.2))


def figures(sample: list[float], family: rx.Family) -> list[float]:
    post = model(sample, family).fit(ess=ESS, seed=0)
    location = post.summary().loc["Intercept"]
    influence = rx.InfluenceAnalyzer(post).local_influence()
    return [location["mean"], location["median"], location["sd"] ** 2, influence.relative["Intercept"]]


def table(sample: list[float], printed: dict[rx.Family, tuple[float, ...]]) -> pd.DataFrame:
    sources = {"here": [figures(sample, family) for family in printed], "printed": list(printed.values())}
    frames = {name: pd.DataFrame(rows, list(map(str, printed)), COLUMNS) for name, rows in sources.items()}
    return pd.concat(frames, axis=1).swaplevel(axis=1)[COLUMNS]


def sensitivity_curves(points: list[float]) -> pd.DataFrame:
    curves = {}
    for family in PRINTED_CLEAN:
        post = model(CLEAN, family).fit(ess=ESS, seed=0)
        curves[str(family)] = rx.InfluenceAnalyzer(post).sensitivity_curve(points)["Intercept"]
    return pd.DataFrame(curves).T


def main() -> None:
    for title, sample, printed in [
        ("Tables 1 and 2: the clean sample", CLEAN, PRINTED_CLEAN),
        ("Tables 3 and 4: with the outlier -5", CONTAMINATED, PRINTED_CONTAMINATED),
    ]:
        print(title, table(sample, printed).to_string(float_format="{:.4g}".format), "", sep="\n")
    print("Sensitivity curves: the pull of one more observation, z, on the clean sample's estimate")
    print(sensitivity_curves([-20, -5, -2, 0, 2, 5, 20]).to_string(float_format="{:.2f}".format))
    choice = rx.compare(model(CONTAMINATED, rx.Normal()), list(PRINTED_CONTAMINATED), "influence", seed=0)
    print(f"\nWith the outlier, the smallest LI* is that of {choice.best.model.family}.")


if __name__ == "__main__":
    main()
