"""The examples in the README and the docs run, their links lead somewhere, and no public name is missing."""

import dataclasses
import importlib
import re
import shlex
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

import robust_ext as rx
from robust_ext.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
MODULES = [
    "",
    ".datasets",
    ".diagnostics",
    ".families",
    ".influence",
    ".plots",
    ".priors",
    ".report",
    ".sklearn",
]
CLASSES = ["Batch", "Comparison", "EllipticalModel", "Family", "InfluenceAnalyzer", "Posterior", "Report"]


def pages(pattern):
    found = [page for page in PAGES if re.search(pattern, page.read_text(encoding="utf-8"))]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


@pages(BLOCK)
def test_examples_run(page, tmp_path, monkeypatch):
    """A page's Python blocks share a namespace. In its console blocks, each `$ robust-ext` line is run."""
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    text = page.read_text(encoding="utf-8")
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        if block[1] == "python":
            padding = "\n" * text.count("\n", 0, block.start(2))  # so that a traceback names the page's line
            exec(compile(padding + block[2], str(page), "exec"), namespace)
            plt.close("all")
            continue
        for command in re.findall(r"^\$ robust-ext (.*)", block[2].replace("\\\n", " "), re.MULTILINE):
            assert main(shlex.split(command, comments=True)) == 0, command


@pages(r"\]\(")
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def listed_under(*headings):
    """The names in the first column of the API page's tables."""
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    sections = dict(section.split("\n", 1) for section in page.split("\n## ")[1:])
    cells = re.findall(r"^\| (`.*?) \|", "\n".join(sections[heading] for heading in headings), re.MULTILINE)
    return set(re.findall(r"`(\w+)", " ".join(cells)))


@pytest.mark.parametrize("module", [f"robust_ext{name}" for name in MODULES])
def test_the_api_page_lists_every_public_name(module):
    names = set(importlib.import_module(module).__all__)
    assert listed_under(module) <= names
    assert names <= listed_under(module, "robust_ext", "robust_ext.families")


@pytest.mark.parametrize("name", CLASSES)
def test_the_api_page_lists_every_public_member(name):
    owner = getattr(rx, name)
    fields = [field.name for field in dataclasses.fields(owner)] if dataclasses.is_dataclass(owner) else []
    assert {member for member in [*dir(owner), *fields] if not member.startswith("_")} <= listed_under(name)


@pytest.mark.parametrize("command", ["analyze", "fit", "predict", "example"])
def test_every_option_is_documented(command, capsys):
    assert main([command, "--help"]) == 0
    options = set(re.findall(r"^  (--[a-z-]+)", capsys.readouterr().out, re.MULTILINE))
    page = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    assert options <= set(re.findall(r"--[a-z-]+", page))
