"""Every command gives for a workbook, ARFF or aligned text what it gives for the clean CSV."""

import csv
import json
from pathlib import Path

import pytest
import xlsxwriter

from id3spark.io.models import load_model
from tests.io.reading import SAMPLES

ARFF = "@relation r\n@attribute colour {red,green,blue}\n@attribute size real\n"
ARFF += "@attribute buy {yes,no}\n@data\n"


def save_as(name):
    """`rows.csv` in the format that the name tells."""
    names, *rows = csv.reader(Path("rows.csv").read_text().splitlines())
    if name.endswith(".xlsx"):
        with xlsxwriter.Workbook(name, {"strings_to_numbers": True}) as book:
            sheet = book.add_worksheet()
            for at, row in enumerate([["Shoppers"], [], names, *rows]):
                sheet.write_row(at, 0, row)
    elif name.endswith(".txt"):
        Path(name).write_text("".join("{:8}{:>6}  {}\n".format(*row) for row in [names, *rows]))
    else:
        form = "{{0 {}, 1 {}, 2 {}}}\n" if "sparse" in name else "{},{},{}\n"
        Path(name).write_text(ARFF + "".join(form.format(*row) for row in rows))
    return name


def scores(folder):
    return [line for part in sorted(Path(folder).glob("*.csv")) for line in part.open()]


def results(cli, name, engine="local"):
    """The tree, the gains, the evaluation and the scores."""
    flags, model = f"--engine {engine} --input {name}", f"m-{name}"
    lines = [
        f"train {flags} --model {model} --max-depth 3",
        f"score {flags} --model {model} --output out-{name} --format csv",
        f"show --model {model}",
        *[f"gains {flags}", f"evaluate {flags} --model {model}"] * (engine == "local"),
    ]
    outcomes = [cli(line) for line in lines]
    assert not any(outcome.status for outcome in outcomes), outcomes
    return scores(f"out-{name}"), *(outcome.out for outcome in outcomes[2:])


@pytest.mark.parametrize("name", ["t.xlsx", "t.arff", "sparse.arff", "t.txt"])
def test_on_the_local_engine(cli, name):
    assert results(cli, save_as(name)) == results(cli, "rows.csv")


def test_a_workbook_on_spark(cli, spark):
    assert results(cli, save_as("t.xlsx"), "spark") == results(cli, "rows.csv")[:2]


def kinds(cli, name, *flags):
    assert cli("train --engine local --model m --input", SAMPLES / name, *flags).status == 0
    return {column.name: (column.kind, column.type) for column in load_model("m").features}


def test_cells_keep_their_types(cli):
    found = kinds(cli, "orders.xlsx")
    assert (found["day"], found["postcode"]) == (("numeric", "date"), ("categorical", "text"))


def test_declared_kinds_hold_unless_a_flag_overrides_them(cli):
    assert kinds(cli, "picnic.arff") == {
        "sky now": ("categorical", "text"),
        "guests": ("numeric", "integer"),
        "park": ("categorical", "integer"),
    }
    assert kinds(cli, "picnic.arff", "--overwrite", "--numeric", "park")["park"][0] == "numeric"


def test_a_file_of_one_column_names_the_delimiter(cli):
    Path("t.csv").write_text(Path("rows.csv").read_text().replace('"', "").replace(",", "~"))
    assert cli("train --engine local --input rows.csv --model m").status == 0
    for line in "train --model n --label buy", "score --model m --output out":
        outcome = cli(f"{line} --engine local --input t.csv")
        assert outcome.status == 2
        assert "only one column" in outcome.err and "--delimiter" in outcome.err


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_blank_rows_are_counted_and_not_scored(cli, form):
    Path("t.csv").write_text(Path("new.csv").read_text() + ",,\n\n , ,\n")
    cli("train --engine local --input rows.csv --model m")
    assert not cli(
        f"score --engine local --input t.csv --model m --output o --format {form}"
    ).status
    report = json.loads(Path("o/_report.json").read_text())
    assert (report["rows_in"], report["rows_out"], report["rows_blank"]) == (400, 400, 2)


@pytest.mark.parametrize(
    ("trained", "scored"), [("2024-01-{:02}", "453{:02}"), ("{}.5", "${}.50")], ids=["date", "$"]
)
def test_serial_dates_and_amounts_are_refused_by_their_column(cli, trained, scored):
    for name, form in ("a.csv", trained), ("b.csv", scored):
        rows = "".join(f"{form.format(n)},{'yes' if n > 15 else 'no'}\n" for n in range(1, 31))
        Path(name).write_text("due,late\n" + rows)
    assert cli("train --engine local --input a.csv --model m").status == 0
    outcome = cli("score --engine local --input b.csv --model m --output out")
    assert outcome.status == 3 and "'due'" in outcome.err
    assert not Path("out").exists()
