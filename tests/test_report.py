"""The HTML report is whole in one file, puts the verdict first, and keeps users' text as text."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

import robust_ext as rx
from robust_ext.report import write_report

ROW = "<script>alert('$a_$')</script>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def plotted_text(self):
        images = [ElementTree.fromstring(base64.b64decode(link.partition(",")[2])) for link in self.links]
        return {text.strip() for image in images for text in image.itertext()}


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(30, 3)), columns=["<i>y</i>", "$a_$ 温度", "z"])
    frame.iloc[0, 0] = 30
    return frame.rename(index={0: ROW})


def test_a_report_is_self_contained_and_inert(data, tmp_path):
    report = rx.analyze("`<i>y</i>` ~ `$a_$ 温度`", data, seed=123)
    settings = dict(matplotlib.rcParams)
    report.to_html(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert dict(matplotlib.rcParams) == settings
    assert not page.tags & {"script", "i", "link"}
    assert len(page.links) >= 7
    assert all(link.startswith("data:image/svg+xml") for link in page.links)
    assert {"<i>y</i>", "$a_$ 温度"} <= page.plotted_text()
    order = [
        report.headline,
        "Plots",
        "Priors",
        "Jeffreys",
        "Outliers, worst first",
        "Seed123",
        rx.__version__,
    ]
    places = [page.text.index(part) for part in order]
    assert places == sorted(places)
    assert ROW in page.text


def test_a_fit_with_several_responses_gives_the_same_page_twice(data, tmp_path):
    posterior = rx.EllipticalModel(data).fit(seed=0)
    for name in ("first.html", "second.html"):
        write_report(posterior, tmp_path / name)
    assert (tmp_path / "first.html").read_bytes() == (tmp_path / "second.html").read_bytes()
    assert set(data.columns) <= Page(tmp_path / "first.html").plotted_text()
