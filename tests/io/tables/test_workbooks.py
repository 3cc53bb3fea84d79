import contextlib
import datetime

import pandas as pd
import pytest
import xlsxwriter
import xlwt

from id3spark.errors import UserError
from id3spark.io.tables import whole, workbooks
from tests.io.reading import SAMPLES, read

CELLS = [["n", "zip", "ok"], [1.5, "01067", True], [20.0, "20095", False], [None, 'a,"b', True]]
TEXTS = [CELLS[0], ["1.5", "01067", "TRUE"], ["20", "20095", "FALSE"], [None, 'a,"b', "TRUE"]]


@contextlib.contextmanager
def workbook(path, top=0, left=0, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(top + at, left, row)
        yield book


def save(path, **more):
    with workbook(path, **more):
        return path


def test_the_sample():
    names, *rows = read(SAMPLES / "orders.xlsx")
    assert (names, len(rows)) == (["day", "amount", "postcode", "member", "returned"], 24)
    assert rows[0] == ["2026-01-01", "20", "01067", "TRUE", "no"]


def test_three_formats_give_one_table(tmp_path):
    assert read(save(tmp_path / "t.xlsx", top=3, left=2, data=CELLS)) == TEXTS
    pd.DataFrame(CELLS[1:], columns=CELLS[0]).to_excel(tmp_path / "t.ods", index=False)
    assert read(tmp_path / "t.ods") == TEXTS
    sheet = (book := xlwt.Workbook()).add_sheet("data")
    for at, row in enumerate(CELLS):
        for column, cell in enumerate(row):
            sheet.write(at, column, cell)
    book.save(tmp_path / "t.xls")
    assert read(tmp_path / "t.xls") == TEXTS


def test_times_errors_and_merged_cells(tmp_path):
    rows = [["shop", "at", "n"], *[[None, datetime.datetime(2024, 1, 31, 10, 20), 1e-7]] * 3]
    with workbook(tmp_path / "t.xlsx", top=1, data=rows) as book:
        sheet = book.worksheets()[0]
        sheet.merge_range("A1:C1", "Sales")
        sheet.merge_range("A3:A4", "north")
        sheet.write_formula("C4", "=1/0", None, "#DIV/0!")
    assert read(tmp_path / "t.xlsx")[1:] == [
        ["north", "2024-01-31 10:20:00", "1e-07"],
        ["north", "2024-01-31 10:20:00", "#DIV/0!"],
        [None, "2024-01-31 10:20:00", "1e-07"],
    ]


def test_the_one_sheet_with_a_table_is_chosen(tmp_path):
    with workbook(
        tmp_path / "t.xlsx", notes=[["Read me"]], blank=[], old=CELLS, data=CELLS
    ) as book:
        book.get_worksheet_by_name("old").hide()
    assert read(tmp_path / "t.xlsx") == TEXTS


def test_several_sheets_are_listed(tmp_path):
    path = save(tmp_path / "t.xlsx", train=CELLS, test=CELLS[:2])
    with pytest.raises(UserError, match=r"the sheets 'train', 'test'\. Name one with --sheet"):
        read(path)
    assert read(path, sheet="Test") == TEXTS[:2]
    with pytest.raises(UserError, match=r"no sheet 'tran'\. It has 'train', 'test'"):
        read(path, sheet="tran")


def test_workbooks_of_a_folder_are_matched_by_name(tmp_path):
    save(tmp_path / "1.xlsx", data=CELLS)
    save(tmp_path / "2.xlsx", data=[row[::-1] for row in CELLS])
    assert read(tmp_path) == TEXTS + TEXTS[1:]


def test_a_message_has_the_row_of_the_sheet(tmp_path):
    path = save(tmp_path / "t.xlsx", top=4, data=[*CELLS, ["Total"]])
    with pytest.raises(UserError, match=r"row 9: .*--skip-footer 1"):
        read(path)
    assert read(path, skip_footer=1) == TEXTS


def test_text_under_the_name_of_a_workbook(tmp_path):
    assert read(tmp_path / "t.xls", "a\tb\n1\tx\n") == [["a", "b"], ["1", "x"]]
    with pytest.raises(UserError, match="HTML"):
        read(tmp_path / "t.xls", "<table><tr><td>a</td></tr></table>")


def test_damaged_and_empty_workbooks(tmp_path):
    with pytest.raises(UserError, match=r"Cannot read .*t\.xlsx as a workbook"):
        read(tmp_path / "t.xlsx", (SAMPLES / "orders.xlsx").read_bytes()[:3000])
    with pytest.raises(UserError, match="is empty"):
        read(save(tmp_path / "t.xlsx", blank=[]))


def test_limits(tmp_path, monkeypatch):
    with workbook(tmp_path / "t.xlsx", data=CELLS) as book:
        book.worksheets()[0].write("XFD1048576", "stray")
    with pytest.raises(UserError, match="spans over 100,000,000 cells"):
        read(tmp_path / "t.xlsx")
    monkeypatch.setattr(workbooks, "MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(UserError, match="the limit for a format that is read whole"):
        read(SAMPLES / "orders.xlsx")
    with (tmp_path / "t.xlsx").open("r+b") as file:
        file.truncate(whole.MOST_FILE_BYTES + 1)
    with pytest.raises(UserError, match="over 256 MiB"):
        read(tmp_path / "t.xlsx")
