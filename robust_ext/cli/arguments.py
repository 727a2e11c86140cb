"""The command line's arguments and their help."""

from __future__ import annotations

import argparse
from typing import NoReturn

from robust_ext import __version__
from robust_ext.cli.values import FAMILIES

EXAMPLES = {
    "stackloss": "stack_loss ~ Air_Flow + Water_Temp + Acid_Conc",
    "newcomb": "time ~ 1",
    "darwin": "difference ~ 1",
}
STANDARD_STREAM = "-"
_DATA = "a CSV, TSV or Parquet file, or - for standard input"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def build_parser() -> argparse.ArgumentParser:
    """The parser of all the commands."""
    parser = _Parser(
        prog="robust-ext",
        description="Robust Bayesian estimation: do outliers drive the answer, and what should you report?",
        epilog="Try: robust-ext example. Data rows are counted from 1.",
    )
    parser.add_argument("--version", action="version", version=f"robust-ext {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=f"{text.capitalize()}.")

    analyze = command("analyze", "find the outliers, compare error families and say what to report")
    fit = command("fit", "fit one model and print its estimates")
    for each in (analyze, fit):
        each.add_argument("data", help=_DATA)
        each.add_argument("formula", help='such as "y ~ x + C(group)", "y ~ 1" or "a + b ~ x"')
    _add_prediction(command("predict", "predict new rows from a saved fit"))
    example = command("example", "analyze one of the bundled tables")
    example.add_argument("name", nargs="?", default="stackloss", choices=EXAMPLES, help="default: stackloss")
    example.add_argument("--copy", metavar="FILE.csv", help="also write the table to a file")
    for each in (analyze, fit, example):
        _add_model(each, compares=each is not fit)
        _add_results(each)
        _add_reading(each)
    return parser


def _add_model(parser: argparse.ArgumentParser, compares: bool) -> None:
    add = parser.add_argument_group("the model").add_argument
    role = "a family to compare with normal errors; may be repeated" if compares else "default: StudentT"
    add("--family", action="append", help=f"such as 'StudentT(4)'; {role}. One of {', '.join(FAMILIES)}")
    add("--weights", metavar="COLUMN", help="frequencies: 3 counts as three copies of the row")
    add("--relative-scale", metavar="COLUMN", help="error bars: a known multiplier of each row's scale")
    add("--offset", metavar="COLUMN", help="a known part of the mean")
    add("--prior", action="append", default=[], help="'Normal(0, 10)' for all coefficients, or NAME=PRIOR")
    add("--scale", help="a number fixes the scale, and a prior such as 'HalfNormal(5)' learns it")
    add("--by", action="append", default=[], metavar="COLUMN", help="fit each group of rows on its own")
    add("--seed", type=int, default=0, help="default: 0")
    add("--ess", type=float, default=2000, help="the effective sample size to reach; default: 2000")
    add("--threads", type=int, help="the result does not depend on it")
    if compares:
        add("--criterion", default="balanced", help="balanced (the default), influence, loo or evidence")
    else:
        add("--method", default="auto", help="auto (the default), independence, hmc or random-walk")


def _add_results(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("results")
    group.add_argument("--report", metavar="FILE.html", help="write one page with the plots and tables")
    group.add_argument("--save", metavar="FILE.npz", help="save the fit, for predict")
    _add_tables(group, "the estimates (fit, --by) or every row's diagnostics (analyze)")


def _add_tables(group: argparse._ArgumentGroup, contents: str) -> None:
    group.add_argument("--output", "-o", metavar="FILE.csv", help=f"write {contents}")
    group.add_argument(
        "--json", nargs="?", const=STANDARD_STREAM, metavar="FILE", help="print JSON, or write it to FILE"
    )


def _add_prediction(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("fit", help="a file written by --save")
    add("data", help=_DATA)
    add("--kind", choices=("mean", "observation"), default="mean", help="what the interval is for")
    add("--level", type=float, default=0.95, help="of the interval; default: 0.95")
    add("--surprise", action="store_true", help="also say how unusual each row's own response is")
    _add_tables(parser.add_argument_group("results"), "the predictions, which are otherwise printed as CSV")
    _add_reading(parser)


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the file").add_argument
    add("--label", metavar="COLUMN", help="name the rows by this column, not by their number")
    add("--encoding", default="utf-8", help="such as cp1252 or utf-16; default: utf-8")
    add("--separator", type=_separator, metavar="CHARACTER", help="such as ';' or tab; found if not given")
    add("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma; found if not given")
    add("--header-line", type=int, metavar="N", help="the line of column names; found if not given")
    add(
        "--na",
        action="append",
        metavar="TEXT",
        help="what marks a missing value, in place of NA and the like",
    )


def _separator(text: str) -> str:
    return {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
