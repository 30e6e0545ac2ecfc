"""Excel and OpenDocument workbooks, as three other libraries write them."""

import io
import zipfile
from datetime import UTC, date, datetime, time
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import xlwt

from fifg_stream.errors import InputError
from fifg_stream.readers.settings import ColumnNames
from tests.support.suggested import commands_in

COLUMNS = ColumnNames(("order",), "sku", {"time": "at"}, "qty")
KEY = ColumnNames(("order",), "sku")
ROWS = [
    ["order", "sku", "qty", "at"],
    [7, "0042", 2, datetime(2026, 3, 14, 10, 5)],
    [7, 42, 1.5, datetime(2026, 3, 14, 10, 5)],
    [8, "crème", 1, datetime(2026, 3, 2)],
]


def xlsx(change=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(out := io.BytesIO())
    return out.getvalue()


def xls(rows):
    book = xlwt.Workbook()
    sheet, as_time = book.add_sheet("Sales"), xlwt.easyxf(num_format_str="D/M/YY h:mm")
    for r, row in enumerate(rows):
        for c, value in enumerate(row):
            sheet.write(r, c, value, *[as_time] * isinstance(value, datetime))
    book.save(out := io.BytesIO())
    return out.getvalue()


def ods(rows):
    pd.DataFrame(rows).to_excel(out := io.BytesIO(), engine="odf", header=False, index=False)
    return out.getvalue()


def hide_old(book):
    book["Old"].sheet_state = "hidden"


def count_from_1904(book):
    book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904


SAVED = {
    "xlsx": lambda: xlsx(Sales=ROWS),
    "xls": lambda: xls(ROWS),
    "ods": lambda: ods(ROWS),
    "a title, a margin and totals": lambda: xlsx(
        Sales=[[], [None, "March"], [], *([None, *row] for row in ROWS), [], [None, "Total", "3 lines", 4.5]]
    ),
    "empty and hidden sheets": lambda: xlsx(hide_old, Sheet1=[], Old=ROWS[:2], Sales=ROWS),
    "merged cells": lambda: xlsx(lambda book: book["Sales"].merge_cells("A2:A3"), Sales=ROWS),
    "dates from 1904": lambda: xlsx(count_from_1904, Sales=ROWS),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_workbook_is_read_whatever_its_name(read, form):
    found = read(SAVED[form](), "export.csv", columns=COLUMNS)
    assert (found.baskets, found.ids) == ([["crème"], ["0042", "42"]], ["8/2026-03-02", "7/2026-03-14"])
    assert found.times[1] == datetime(2026, 3, 14, 10, 5, tzinfo=UTC).timestamp() * 1000


@pytest.mark.parametrize(
    "rows",
    [
        [["tea", "jam"], ["tea"], [], ["jam", "tea"]],
        [["tea", "jam"], [True, True], [True, False], [1, 1]],
        [['["tea", "jam"]'], ['["tea"]'], ['["tea", "jam"]']],
    ],
)
def test_a_sheet_may_have_a_basket_in_each_row(read, rows):
    assert list(map(set, read(xlsx(Sales=rows)).baskets)) == [{"tea", "jam"}, {"tea"}, {"tea", "jam"}]


def test_cells_of_dates_and_of_times_go_together(read):
    book = xlsx(Sales=[["order", "sku", "day", "clock"], [1, "tea", date(2026, 3, 2), time(9, 30)]])
    found = read(book, columns=ColumnNames(("order",), "sku", {"time": "day"}, second_time="clock"))
    assert found.times == [datetime(2026, 3, 2, 9, 30, tzinfo=UTC).timestamp() * 1000]


def test_each_sheet_of_sales_gets_a_command_and_counts_once_in_a_store(fifg):
    april = [ROWS[0], *([n + 10, *rest] for n, *rest in ROWS[1:])]
    Path("a.xlsx").write_bytes(xlsx(About=[["Printed by the till"]], March=ROWS, April=april))
    outcome = fifg("run", "a.xlsx")
    assert "it has several sheets: pass --sheet with one of 'About', 'March', 'April'" in outcome.err
    assert [line.split()[-1] for line in commands_in(outcome)] == ["March", "April"]
    options = ["run", "a.xlsx", "--basket-column=order", "--item-column=sku", "--store=s.db", "--sheet"]
    assert [fifg.json(*options, sheet)["baskets"] for sheet in ("March", "april", "March", "2")] == [2, 4, 4, 4]
    assert "it has no sheet 'May'" in fifg(*options, "May").err


def stray_cell(book):
    book["Sales"]["XFD1048576"] = "x"


def zipped():
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("sales.csv", "tea,jam\n")
    return out.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: xlsx(stray_cell, Sales=ROWS), "limit of 51. MiB of memory .* stray cell"),
        (lambda: xlsx(Sales=[[], [], *ROWS[:2], [7, 12345678901234567, 1]]), "row 5: 1.23456789012346E.16 is an id"),
        (lambda: xlsx(Sales=ROWS)[:-100], "damaged"),
        (lambda: xls(ROWS)[:1000], "workbook"),
        (zipped, "zip archive, unpack it"),
        (lambda: b"<html><table><tr><td>order, sku", "it is HTML or XML"),
    ],
)
def test_what_cannot_be_read_is_refused(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content(), "a.xls", columns=KEY)


def test_a_sheet_is_only_for_workbooks(read):
    with pytest.raises(InputError, match="--sheet is for workbooks"):
        read("tea,jam\n", sheet="Sales")


def test_a_catalogue_may_be_a_workbook(fifg):
    Path("names.xlsx").write_bytes(xlsx(Names=[["sku", "name"], [42, "green tea"]]))
    Path("a.dat").write_text("42 7\n")
    assert "green tea" in fifg.ok("run", "a.dat", "--catalogue", "names.xlsx").out
