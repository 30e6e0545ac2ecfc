"""`--format xlsx`, `--output` and `to_excel`. The workbooks are read back by a library that did not write them."""

import csv
import errno
import io
import json
import os
import stat
import tempfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

import fifg_stream
from fifg_stream.output import workbook
from tests.support import process

QUESTIONS = ["itemsets", "rules", "support tea jam", "support tea --every 1d", "compare", "recommend tea"]
LABELS = [
    *("007", "=1+1", "+1", "-1", "@a", "{=1}", "1E5", "TRUE", "#N/A", "2026-03-01", "'a", "1" * 30),
    *("http://example.invalid/a", "mailto:a", "a, b", '"a"', "<r>a</r>", "<b>&amp;", "thé 🍵", "a\nb", "a\tb"),
    *("_x0041_", "_x0041_x0042_", "_x005F_", "a _x0041_ b"),
]


@pytest.fixture
def store():
    with fifg_stream.open("fifg.db", write=True) as sales:
        sales.add(
            {
                "items": ["tea", "jam"] if n % (2 if n < 700 else 10) == 0 else ["oil", "007"],
                "time": f"2026-07-{1 + n // 100:02}T12:00Z",
                "segment": ("york", "=leeds", "york")[n % 3],
            }
            for n in range(1400)
        )
        yield sales


def rows(path="out.xlsx", sheet=0):
    return list(openpyxl.load_workbook(path).worksheets[sheet].values)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file() and "db-" not in path.name}


@pytest.mark.parametrize("by", [[], ["--by-segment"]])
@pytest.mark.parametrize("question", QUESTIONS)
def test_every_question_has_the_figures_of_its_csv(fifg, store, question, by):
    expected = list(csv.DictReader(io.StringIO(fifg.ok(*question.split(), *by, "--format", "csv").out)))
    said = fifg.ok(*question.split(), *by, "--format", "xlsx", "--output", "out.xlsx")
    assert (said.out, f"Wrote {len(expected)} row" in said.err) == ("", True)
    header, *found = rows()
    assert len(found) == len(expected) > 0
    for cells, texts in zip(found, expected, strict=True):
        row = dict(zip(header, cells, strict=True))
        assert row.get("segment") == (texts["segment"].lstrip("'") if by else None)
        for key in texts.keys() - {"segment", "since", "until", "change", "source", "item"}:
            if texts[key].startswith("["):
                word = {"items": "item ", "antecedent": ("if ", "because of "), "consequent": "then "}[key]
                assert [row[name] for name in header if name.startswith(word) and row[name]] == json.loads(texts[key])
            elif texts[key]:
                assert row[key.replace("_", " ")] == pytest.approx(float(texts[key]), rel=1e-14, abs=0)
            else:
                assert row[key.replace("_", " ")] in (None, "∞")


def test_the_sheet_is_ready_to_read_and_filter(fifg, fimi):
    names = fimi(['007,"Tea, green"'], "names.csv")
    fifg.ok("run", fimi(["007 jam", "007"]), "--min-count", 1, "--catalogue", names, "--output", "out.XLSX")
    assert rows("out.XLSX") == [
        ("item 1", "item 1 name", "item 2", "item 2 name", "length", "count", "support", "gsup"),
        ("007", "Tea, green", None, None, 1, 2, 1, 1),
        ("jam", None, None, None, 1, 1, 0.5, 0.5),
        ("007", "Tea, green", "jam", None, 2, 1, 0.5, 0.75),
    ]
    sheet = openpyxl.load_workbook("out.XLSX")["Itemsets"]
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", "A1:H4")
    assert (sheet["A2"].number_format, sheet["F2"].number_format, sheet["G2"].number_format[-1]) == ("@", "#,##0", "%")
    assert sheet.column_dimensions["B"].width > len("Tea, green")


def test_text_stays_text():
    fifg_stream.mine([LABELS], min_count=1, length=1).to_excel("out.xlsx")
    _, *cells = openpyxl.load_workbook("out.xlsx").active["A"]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [(x, "s", None) for x in sorted(LABELS)]


def test_control_characters_are_kept_and_bytes_that_are_not_text_are_shown(fifg, store):
    fifg.ok("support", "a\x01\x1b\rb\uffff", "caf\udce9", "--output", "out.xlsx")
    assert list(map(unescape, rows()[1][:2])) == ["a\x01\x1b\rb\uffff", r"caf\udce9"]


def test_a_figure_that_is_missing_or_infinite_is_not_made_up(fifg, store):
    fifg.ok("rules", "--output", "out.xlsx")
    assert dict(zip(*rows()[:2], strict=True))["conviction"] == "∞"
    fifg.ok("itemsets", "--measure", "min", "--output", "out.xlsx")
    assert dict(zip(*rows()[:2], strict=True))["count"] is None
    assert any(word == "Note" and "upper bounds" in text for word, text in rows(sheet=1))


def test_times_are_dates_in_the_users_zone_and_python_writes_the_same(fifg, store):
    fifg.ok("support", "tea", "--every", "1d", "--timezone", "Asia/Tokyo", "--segment", "york", "--output", "out.xlsx")
    assert [row[:2] for row in rows()[:2]] == [
        ("since (Asia/Tokyo)", "until (Asia/Tokyo)"),
        (datetime(2026, 7, 1), datetime(2026, 7, 2)),
    ]
    assert rows(sheet=1)[1:] == [("Items", "tea"), ("Selected", "in york")]
    store.select(timezone="Asia/Tokyo", segment="york").trend("tea").to_excel(Path("python.xlsx"))
    assert (rows("python.xlsx"), rows("python.xlsx", 1)) == (rows(), rows(sheet=1))


@pytest.mark.parametrize("by", [[], ["--by-segment"]])
@pytest.mark.parametrize("question", ["itemsets", "rules", "support tea", "recommend tea", "compare --segment a"])
def test_an_empty_store_gives_a_header(fifg, fimi, question, by):
    fifg.ok("run", fimi([]), "--store", "fifg.db")
    fifg.ok(*question.split(), *by, "--output", "out.xlsx")
    assert ("count" in rows()[0], rows(sheet=1)[0][0]) == (True, "Answer")


def test_a_refused_segment_is_named_and_with_no_answer_nothing_is_written(fifg):
    with fifg_stream.open("fifg.db", write=True) as sales:
        sales.add([{"items": list("abcd"), "segment": "big"}, {"items": ["a", "b"], "segment": "small"}])
    asked = ("itemsets", "--by-segment", "--min-count", 1, "--output", "out.xlsx", "--max-results")
    assert fifg(*asked, 5).code == 2
    assert ({row[0] for row in rows()[1:]}, rows(sheet=1)[0][0]) == ({"small"}, "Refused")
    before = files()
    assert (fifg(*asked, 1).failed(2, "there is no answer"), files()) == (True, before)


def test_the_demo_writes_a_workbook_beside_its_report(fifg):
    assert fifg.ok("demo", "--baskets", 2000, "--output", "out.xlsx").out == ""
    assert (len(rows()), Path("fifg-demo.html").exists()) == (101, True)


@pytest.mark.parametrize("name", ["csv", "json", "fimi"])
def test_text_formats_go_to_a_file_as_they_are_printed(fifg, store, name):
    printed = fifg.ok("itemsets", "--format", name, "--output", "-").out
    fifg.ok("itemsets", "--output", f"out.{name}")
    fifg.ok("itemsets", "--output", "out.txt", "--format", name)
    assert Path(f"out.{name}").read_text() == Path("out.txt").read_text() == printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run missing.dat --format xlsx", "add --output"),
        ("rules --format xlsx --output -", "add --output"),
        ("rules --format csv --output out.xlsx", "would be CSV"),
        ("rules --format json --output out.ODS", "would be JSON"),
        ("rules --format xlsx --output out.csv", "end its name in .xlsx"),
        ("rules --format xlsx --output out.xls", "end its name in .xlsx"),
        ("rules --format table --output out.xlsx", "give one as --format"),
        ("rules --output out.fimi", "can be json, csv or xlsx"),
        ("rules --output out.html", "can be json, csv or xlsx"),
        ("rules --output out", "or give --format"),
        ("run missing.dat --output no/out.xlsx", "folder does not exist"),
        ("rules --format csv --output .", "is a folder"),
        ("report --output out.xlsx", "would be HTML"),
        ("report --output .xlsx", "would be HTML"),
        ("report --by-segment --output out.Xls", "would be HTML"),
        ("granules --plot --output out.ods", "would be HTML"),
        ("demo --report out.XLSX", "would be HTML"),
        ("demo --report out --output out --format csv", "that this command uses"),
        ("rules --format csv --output fifg.db", "is a database"),
        ("rules --format csv --output fifg.db-journal", "overwrite the store"),
        ("run sales.csv --store new.xlsx --output new.xlsx", "overwrite the store"),
        ("run sales.csv --output ./sales.csv", "that this command uses"),
        ("run sales.csv --output link.csv", "that this command uses"),
        ("run . --output out.csv", "in a folder"),
        ("rules --catalogue sales.csv --output sales.csv", "that this command uses"),
        ("run sales.xlsx --output sales.xlsx", "not last saved by fifg"),
        ("rules --output sales.xlsx", "not last saved by fifg"),
        *((f"{name} --format xlsx", "'xlsx' is not one of") for name in ("worker", "granules", "files", "prune")),
    ],
)
def test_a_bad_destination_is_refused_and_no_file_changes(fifg, fimi, store, arguments, cause):
    Path("link.csv").hardlink_to(fimi(["tea,jam"], "sales.csv"))
    openpyxl.Workbook().save("sales.xlsx")
    before = files()
    said = fifg(*arguments.split())
    assert said.failed(2, cause), said.err
    assert files() == before


def test_a_file_that_is_read_as_standard_input_is_not_overwritten(fimi):
    with fimi(["tea jam"], "sales.fimi").open() as sales:
        assert "that this command uses" in process.run("run", "-", "--output", "sales.fimi", stdin=sales).stderr


def test_python_refuses_a_name_of_another_format(store):
    Path("link.html").symlink_to("out.xlsx")
    for name in ("out.xlsx", "link.html"):
        with pytest.raises(fifg_stream.InputError, match="would be HTML"):
            store.report(name)
    with pytest.raises(fifg_stream.InputError, match="would be XLSX"):
        store.rules().to_excel("out.csv")
    assert not list(Path().glob("out.*"))


def test_the_reports_variable_does_not_send_answers_to_a_file(fifg, store, monkeypatch):
    monkeypatch.setenv("FIFG_OUTPUT", "page.html")
    assert "rules" in fifg.ok("rules").out
    monkeypatch.setenv("FIFG_ANSWER_FILE", "out.xlsx")
    fifg.ok("rules")
    fifg.ok("report")
    assert files().keys() == {"fifg.db", "page.html", "out.xlsx"}


def test_more_than_excel_holds_is_refused_and_the_older_workbook_stays(fifg, store, monkeypatch):
    fifg.ok("support", "a" * 32_000, "--output", "out.xlsx")
    assert len(rows()[1][0]) == 32_000
    before = files()
    assert fifg("support", "🍵" * 16_384, "--output", "out.xlsx").failed(2, "32,768 characters in a cell")
    assert fifg("support", *range(16_382), "--output", "out.xlsx").failed(2, "16,385 columns")
    monkeypatch.setattr(workbook, "_MAX_ROWS", 4)
    assert fifg("itemsets", "--by-segment", "--output", "out.xlsx").failed(2, "4 rows in a sheet")
    assert files() == before


@pytest.mark.parametrize("command", ["rules --output out.xlsx", "rules --output out.csv", "report"])
def test_a_full_disk_leaves_the_older_file_and_nothing_else(fifg, store, monkeypatch, command):
    def no_space(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    fifg.ok(*command.split())
    before = files()
    for step in ("os.fsync", "zipfile.ZipFile.write"):
        monkeypatch.setattr(step, no_space)
        monkeypatch.setattr(tempfile, "tempdir", str(Path.cwd()))
        assert fifg(*command.split(), "--top", 1).failed(2, "No space left")
        assert (files(), [path for path in Path().iterdir() if path.is_dir()]) == (before, [])


def test_a_link_a_files_mode_and_a_pipe_are_kept(fifg, store):
    Path("private.csv").touch(0o600)
    Path("link.csv").symlink_to("private.csv")
    fifg.ok("rules", "--output", "link.csv")
    assert (Path("link.csv").is_symlink(), stat.S_IMODE(Path("private.csv").stat().st_mode)) == (True, 0o600)
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe:
        fifg.ok("rules", "--format", "csv", "--output", f"/dev/fd/{writing}")
        os.close(writing)
        assert pipe.read() == Path("private.csv").read_bytes()
