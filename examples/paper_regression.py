"""The regression analysis of Passarin (2004), on Brownlee's (1965) stack loss data.

The paper's Tables 5 and 6 use data and a prior from Ramsay and Novick (1980). The paper prints neither, and
we could not find them, so those tables cannot be reproduced. This is the same analysis, with the same five
families, on other data and with the default priors.
"""

from __future__ import annotations

import pandas as pd

import robust_ext as rx

FAMILIES = [
    rx.Normal(),
    rx.RamsayNovick(0.05, 2),
    rx.ExponentialPower(0.2),
    rx.StudentT(15),
    rx.ExtendedPower(5, 0),
]
NEW_ROW = {"Air_Flow": 70, "Water_Temp": 20, "Acid_Conc": 85}
RESPONSES = [-100, 0, 15, 25, 35, 50, 150]


def show(title: str, rows: dict[str, pd.Series]) -> None:
    print(title, pd.DataFrame(rows).T.to_string(float_format="{:.3f}".format), "", sep="\n")


def main() -> None:
    print(__doc__)
    data = rx.datasets.stackloss()
    model = rx.EllipticalModel.from_formula("stack_loss ~ Air_Flow + Water_Temp + Acid_Conc", data)
    fits = {str(family): model.with_family(family).fit(ess=40_000, seed=0) for family in FAMILIES}
    analyzers = {name: rx.InfluenceAnalyzer(post) for name, post in fits.items()}
    relative = {name: each.local_influence().relative.drop("scale") for name, each in analyzers.items()}

    show("Posterior means", {name: post.summary()["mean"] for name, post in fits.items()})
    show("Posterior sds", {name: post.summary()["sd"] for name, post in fits.items()})
    show("Relative local influence, LI*", relative)
    show(
        f"Sensitivity of Air_Flow's coefficient to the response, z, of one more row at {NEW_ROW}",
        {name: each.sensitivity_curve(RESPONSES, NEW_ROW)["Air_Flow"] for name, each in analyzers.items()},
    )
    print(f"The largest LI* is least under {min(relative, key=lambda name: relative[name].max())}.")


if __name__ == "__main__":
    main()
