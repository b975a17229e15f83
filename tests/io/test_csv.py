"""CSV files as spreadsheets and Windows save them."""

import csv
import io

import pytest

from polvbs.core.errors import InputError
from polvbs.io.reading import read
from polvbs.io.writing import write

CLEAN = "met,phi,pass,label\n40.5,-0.25,1,a\n1250.5,1e-3,1,b\n60,2,0,c\n"
KEYS = {"met": {"pt": "met", "phi": "phi"}, "unit": "GeV", "select": "`pass`"}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("-0", "−0"),
        "My events,,,\n\n" + CLEAN.replace("a\n", "a\n,,,\n\n") + ",,,\n",
        "# " + CLEAN.replace("\n", ",\n").rstrip(),
        CLEAN.replace(",1,", ",TRUE,").replace(",0,", ",False,").replace("40.5", '"+4.05D1"'),
    ],
)
def test_spellings_give_the_same_events(save, text):
    events = read(save(text, "a.csv"), **KEYS)
    assert events["met"].tolist() == [{"pt": 40.5, "phi": -0.25}, {"pt": 1250.5, "phi": 1e-3}]


def test_without_a_map_text_stays_text(save):
    events = read(save(CLEAN, "a.csv.gz"))
    assert (events["label"].tolist(), events["raw_met"][1]) == (["a", "b", "c"], 1250.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1250.5", '"1,250.5"'), "event 1 .*column 'met': '1,250.5' is not a number"),
        (CLEAN.replace(",", ";").replace("1250.5", "1,250"), "both a point and a comma"),
        (CLEAN.replace("1250.5", "#DIV/0!"), "#DIV/0!' is not a number"),
        (CLEAN.replace("1250.5", ""), "event 1 .*'met' is nan"),
        (CLEAN[:-5], "line 4: it has 2 cells, but the header has 4"),
        (CLEAN.replace("label", "phi"), "two columns are named 'phi'"),
        ("1,2\n3,4\n", "no line of it names its columns"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (CLEAN.replace("label", "é").encode("cp1252"), "not UTF-8"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(save, content, message):
    with pytest.raises(InputError, match=f"a.csv.*{message}"):
        read(save(content, "a.csv"), **KEYS)


def test_an_event_table_survives_a_spreadsheet(lhe_text, save, tmp_path):
    events = read(save(lhe_text([2.5, 1.5, 2.0])))
    write(events, tmp_path / "a.csv")
    header, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())

    def resaved(cell):
        try:
            return f"{float(cell):.15G}".replace(".", ",")
        except ValueError:
            return cell

    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows([header, *(map(resaved, row) for row in rows[::-1])])
    copy = read(save("\ufeff" + text.getvalue(), "b.csv"))[::-1]
    assert copy.weights_fb().tolist() == events.weights_fb().tolist()
    assert copy["number"].tolist() == events["number"].tolist()
    assert copy["particles"].tolist() == events["particles"].tolist()
