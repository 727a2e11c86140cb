"""A file as people save it gives the clean file's table, or a message that names the cause."""

import io

import numpy as np
import pandas as pd
import pytest

from robust_ext.tables import read_table, write_csv

CLEAN = "site,air_flow,y\nNorth,1.5,-1200\nSouth,2.25,30\nNorth,0.125,45000\n"
COLUMNS = ["site", "air_flow", "y"]
EXPECTED = {"site": ["North", "South", "North"], "air_flow": [1.5, 2.25, 0.125], "y": [-1200, 30, 45000]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, *columns, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, *columns, **options)

    return read


SAME_TABLE = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": "# " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("45000", "45.000"),
    "thousands commas": CLEAN.replace("-1200", '"-1,200"').replace("45000", '"45,000"'),
    "thousands spaces": EUROPEAN.replace("45000", "45\u202f000"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"')
    .replace("2.25", '"2,25"')
    .replace("0.125", '"0,125"'),
    "currency": CLEAN.replace("-1200", "-$1200").replace("30", "$30"),
    "typographic minus": CLEAN.replace("-", "−"),
    "title": "Plant report,,\n,,\n" + CLEAN,
    "title with a comma": "Plant report, 2024\n\n" + EUROPEAN,
    "comments": "# Exported: today, by hand, twice\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "separator hint": "sep=;\n" + EUROPEAN,
    "group names": "Details,Values,\n" + CLEAN,
    "blank rows": CLEAN.replace("\nS", "\n\n,,\n  \nS") + ',,\n"","",""\n\n',
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data only": CLEAN.replace("0\n", "0,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "unnamed index": ",site,air_flow,y\n0,North,1.5,-1200\n1,South,2.25,30\n2,North,0.125,45000\n",
}


@pytest.mark.parametrize("columns", [COLUMNS, None], ids=["named", "all"])
@pytest.mark.parametrize("form", SAME_TABLE)
def test_saved_forms_give_the_same_table(read, form, columns):
    table = read(SAME_TABLE[form], columns)
    assert table.to_dict("list") == EXPECTED
    assert list(table.index) == [1, 2, 3]


@pytest.mark.parametrize("header", ["SITE,AIR_FLOW,Y", "Site,Air Flow,Y", " site ,Air.Flow, y "])
def test_names_match_whatever_their_case_and_spacing(read, header):
    assert read(CLEAN.replace("site,air_flow,y", header), COLUMNS).to_dict("list") == EXPECTED


def test_an_exact_name_wins_over_a_near_one(read):
    assert read("x,X\n1,2\n", ["X"])["X"].tolist() == [2]


@pytest.mark.parametrize("spelling", ["", "NA", "n/a", "#N/A", "NaN", "null", ".", "?", "None", " NA "])
def test_missing_numbers_keep_their_row(read, spelling):
    table = read(CLEAN.replace("2.25", spelling), COLUMNS)
    np.testing.assert_array_equal(table["air_flow"], [1.5, np.nan, 0.125])


def test_none_is_a_label_and_na_can_be_one(read):
    assert read("g,y\nNone,1\nBrick,2\n")["g"].tolist() == ["None", "Brick"]
    table = read("g,y\nNA,1\nEU,-\n", na=["-"])
    assert table["g"].tolist() == ["NA", "EU"]
    assert table["y"].isna().tolist() == [False, True]


def test_one_column_with_decimal_commas(read):
    assert read("time\n1,5\n2,25\n3\n", ["time"])["time"].tolist() == [1.5, 2.25, 3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("2.25", "about 2"), r"'air_flow', row 2 \(line 3\): 'about 2' is not a number"),
        (
            "Title\n\n" + CLEAN.replace("\nS", "\n\nS").replace("30", "#DIV/0!"),
            r"row 2 \(line 6\): '#DIV/0!'",
        ),
        (CLEAN.replace("0\n", "0 kg\n"), "'-1200 kg' is not a number"),
        (CLEAN.replace("0\n", "0%\n"), "'-1200%' is not a number"),
        (CLEAN.replace("-1200", "(1200)").replace("30", "(30)"), r"'\(1200\)' is not a number"),
        (CLEAN.replace("30", "$30").replace("45000", "€45000"), r"'\$30' is not a number"),
        (CLEAN.replace("y\n", "y\n,m/s,kg\n"), "row 1 .* 'm/s' is not a number"),
        (CLEAN + CLEAN, "row 4 .* 'air_flow' is not a number"),
        ("site;air_flow;y\nA;1;1.200\nB;2;30\n", r"'1.200' could have a decimal or a thousands mark"),
        ('site,air_flow,y\nA,1,"1,200"\nB,2,30\n', r"'1,200' could have a decimal or a thousands mark"),
        ('site,air_flow,y,tags\nA,1,1.200,"1,5"\n', r"'1.200' could have a decimal or a thousands mark"),
        (EUROPEAN.replace("2,25", "2.25"), r"'2.25' does not fit the decimal mark ','"),
        (CLEAN.replace("2.25", "2,25"), "line 3 has 4 cells but the header has 3"),
        (CLEAN + "A,1,2\n" * 300 + "B,1,2,3\n", "line 305 has 4 cells"),
        (CLEAN.replace("South", '"South'), "quotation mark"),
        (CLEAN.replace("South", "north"), "'north' is nearly 'North'"),
        (CLEAN + "Total,3.875,43830\n", r"row 4 \(line 5\) totals the rows above it"),
        (CLEAN.replace("air_flow", "air_flaw"), "did you mean 'air_flaw'"),
        (CLEAN.replace("y\n", "y,y\n"), r"could mean 'y' \(column 3\) and 'y' \(column 4\)"),
        ("1,2,3\n4,5,6\n", "add a line of column names"),
        ("site,air_flow,y\n", "no data rows"),
        ("\n\n", "it is empty"),
        (CLEAN.encode("utf-16"), "give its --encoding"),
    ],
)
def test_doubtful_files_get_a_message(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, COLUMNS)


def test_options_settle_doubts(read):
    assert read("a;b\n1.200;3\n", decimal=",")["a"].tolist() == [1200]
    assert read("a;b\n1.200;3\n", decimal=".")["a"].tolist() == [1.2]
    assert read("größe\n1\n".encode("cp1252"), encoding="cp1252").columns.tolist() == ["größe"]
    assert read("a:b\nc:d\n1:2\n", separator=":", header_line=2).to_dict("list") == {"c": [1], "d": [2]}


def test_labels_stay_labels(read):
    table = read("kind,age,id,dose\n1Fam,18-25,007,1\n2fmCon,65+,7,high\n", categories=["dose"], text=["id"])
    assert table.to_dict("list") == {
        "kind": ["1Fam", "2fmCon"],
        "age": ["18-25", "65+"],
        "id": ["007", "7"],
        "dose": ["1", "high"],
    }


def test_unused_columns_are_not_checked(read):
    assert read(CLEAN.replace("2.25", "oops"), ["y"]).columns.tolist() == ["y"]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_floats_survive_exactly(read, separator):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)) * 10.0 ** rng.integers(-30, 30, (300, 3)), columns=COLUMNS)
    content = frame.to_csv(index=False, sep=separator, decimal="," if separator == ";" else ".")
    np.testing.assert_array_equal(read(content), frame)


def test_parquet(tmp_path):
    path = tmp_path / "data.PARQUET"
    pd.DataFrame(EXPECTED).set_index("site").to_parquet(path)
    assert read_table(path, COLUMNS).to_dict("list") == EXPECTED
    pd.DataFrame({"y": ["1", "2", "three"]}).to_parquet(path)
    with pytest.raises(ValueError, match="row 3: 'three' is not a number"):
        read_table(path)
    path.write_text(CLEAN)
    with pytest.raises(ValueError, match="not a readable Parquet file"):
        read_table(path)


def test_written_text_cannot_run_as_a_formula():
    target = io.StringIO()
    write_csv(pd.DataFrame({"=name": ["=1+1", "@a", "-5", None], "value": [-1.5, 2, 3, 4]}), target)
    assert target.getvalue() == "'=name,value\n'=1+1,-1.5\n'@a,2.0\n-5,3.0\n,4.0\n"
