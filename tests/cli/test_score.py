"""The scoring command: on the local engine, and on each of Spark's two paths."""

import datetime
import json
import subprocess
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality

from id3spark.cli.main import main
from id3spark.cli.score import score
from id3spark.core.scoring import Scorer
from id3spark.errors import UserError
from id3spark.io.models import model_hash, save_model
from tests.core.scoring import samples
from tests.core.scoring.samples import TODAY, WEATHER, fit, mixed

MODEL = fit(WEATHER)
SCORED = Scorer(MODEL).table(TODAY)
COUNTS = ["rows_in", "rows_out", "rows_unseen", "rows_stopped", "predictions", "columns"]


@pytest.fixture
def folder(tmp_path):
    save_model(MODEL, tmp_path / "model")
    pq.write_table(TODAY, tmp_path / "today.parquet")
    return tmp_path


def settings(folder, **given):
    """Paths are given relative to the folder."""
    given = {"model": "model", "input": "today.parquet", "output": "out", "engine": "local"} | given
    paths = {"model", "input", "output", "report"}
    return {
        name: str(folder / value) if name in paths and ":" not in value else value
        for name, value in given.items()
    }


def run(folder, **given):
    return score(**settings(folder, **given))


def command(folder, *flags, **given):
    pairs = [f"--{name.replace('_', '-')}={v}" for name, v in settings(folder, **given).items()]
    return main(["score", *pairs, *flags])


def contents(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


ON_SPARK = [pytest.param(name, marks=pytest.mark.spark) for name in ("direct", "through spark")]


@pytest.fixture(params=["local", *ON_SPARK])
def path(request, folder):
    """Saves a table, and gives the settings that score it on one of the three paths."""
    if request.param != "local":
        request.getfixturevalue("spark")

    def prepare(table):
        pq.write_table(table, folder / "in.parquet")
        given = {"input": "in.parquet", "engine": "local" if request.param == "local" else "spark"}
        if request.param == "through spark":  # only Spark's reader knows its options
            given["input_options"] = "mergeSchema=false"
        return given

    return prepare


def test_the_command_writes_rows_and_a_report(folder, capsys):
    assert command(folder, report="report.json") == 0
    printed = capsys.readouterr()
    assert printed.out == f"Scored 6 rows: {folder / 'out'}\n"
    assert "2 of 6 rows hold a value that training never saw" in printed.err
    assert pq.read_table(folder / "out") == SCORED
    assert pd.read_parquet(folder / "out")["prediction"].tolist() == samples.TODAY_PREDICTIONS
    report = json.loads((folder / "report.json").read_text())
    assert report == json.loads((folder / "out/_report.json").read_text())
    assert report["model_hash"] == model_hash(MODEL)
    assert [report[name] for name in COUNTS[:5]] == [6, 6, 2, 3, {"no": 2, "yes": 4}]


def test_the_local_engine_imports_no_spark(folder):
    code = f"""
import sys
from id3spark.cli.score import score
score(**{settings(folder, explain=True)})
assert "pyspark" not in sys.modules"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_path_writes_the_same_rows_and_counts(folder, path):
    table = TODAY.append_column("a.b `天`", [["=1", "", None, "x\ny", '"', "天"]])
    table = table.append_column("cost", [[Decimal("1.50")] * 6])
    pq.write_table(table, folder / "today.parquet")
    expected = run(folder, output="expected", explain=True)
    run(folder, output="expected.csv", explain=True)
    for output in ("out", "out.csv"):
        report = run(folder, **path(table), output=output, explain=True)
        assert [report[name] for name in COUNTS] == [expected[name] for name in COUNTS]
    found = pq.read_table(folder / "out")
    assert found.to_pylist() == pq.read_table(folder / "expected").to_pylist()
    assert found.select(table.column_names).to_pylist() == table.to_pylist()
    texts = [(folder / name / "part-00000.csv").read_text() for name in ("out.csv", "expected.csv")]
    assert texts[0] == texts[1]


def test_no_rows_give_a_table_with_its_columns(folder, path, spark):
    assert run(folder, **path(TODAY[:0]), max_unseen=0, min_rows=0)["rows_out"] == 0
    run(folder, **path(TODAY[:0]), output="out.csv", allow_bad_input=True)
    assert pq.read_table(folder / "out") == SCORED[:0]
    assert spark.read.parquet(str(folder / "out")).columns == SCORED.column_names
    names = [*TODAY.column_names, "prediction", "probability_no", "probability_yes"]
    assert ds.dataset(folder / "out.csv", format="csv").schema.names == names
    assert pd.read_csv(folder / "out.csv/part-00000.csv").columns.tolist() == names


def test_a_partition_column_must_agree_and_moves_into_the_folders_name(folder, path):
    dated = TODAY.append_column("date", [[datetime.date(2027, 1, 2)] * 6])
    run(folder, **path(dated), partition="date=2027-01-02", keep="id")
    assert pq.read_table(folder / "out").column_names == ["id", "prediction", "probability", "date"]
    with pytest.raises(UserError, match="has a row where it is '2027-01-02'"):
        run(folder, **path(dated), partition="date=2027-01-03")
    assert [p.name for p in (folder / "out").iterdir()] == ["date=2027-01-02"]


def test_spark_reads_the_output_back(folder, spark):
    table = TODAY.append_column("note", [["", None, 'a\n"b"', "\\", "null", " x "]])
    pq.write_table(table, folder / "today.parquet")
    run(folder)
    run(folder, output="text", format="csv", keep="id,note")
    expected = spark.createDataFrame(Scorer(MODEL).table(table))
    assert_df_equality(spark.read.parquet(str(folder / "out")), expected, ignore_nullable=True)
    text = spark.read.csv(str(folder / "text"), header=True, multiLine=True, escape='"')
    assert [row.note for row in text.collect()][1:] == table["note"].to_pylist()[1:]


def test_the_folder_behind_the_input_table_is_not_replaced(folder, spark):
    run(folder, output="older scores")
    older = spark.read.parquet(str(folder / "older scores")).drop("prediction", "probability")
    older.createTempView(name := f"t{uuid.uuid4().hex}")
    given = settings(folder, output="older scores", engine="spark") | {"input": None}
    with pytest.raises(UserError, match="would replace the input"):
        score(**given, table=name, overwrite=True)


@pytest.mark.classic
@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_catalog_table_is_scored_onto_another_file_system(folder, spark, format):
    name, far = f"t{uuid.uuid4().hex}", folder / "far"
    far.mkdir()
    spark.conf.set(link := f"fs.viewfs.mounttable.{name}.link./data", far.as_uri())
    # Ten partitions of six rows, so that some tasks have none.
    spark.createDataFrame(TODAY).repartition(10, "id").createTempView(name)
    given = {"output": f"viewfs://{name}/data/out", "report": f"viewfs://{name}/data/report.json"}
    given = settings(folder, **given, engine="spark", format=format) | {"input": None}
    for _ in range(2):
        score(**given, table=name, overwrite=True)
    spark.conf.unset(link)
    found = ds.dataset(far / "out", format=format).to_table().sort_by("id")
    assert found["prediction"].to_pylist() == samples.TODAY_PREDICTIONS
    assert json.loads((far / "report.json").read_text())["rows_out"] == 6


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_many_rows_keep_their_order_and_types(folder, format):
    model = fit(mixed(500, 0), exclude=["amount"], max_depth=4)
    save_model(model, folder / "model", overwrite=True)
    table = mixed(1000, 1).take(np.arange(260_000) % 1000)
    table = table.append_column("key", pa.array(np.arange(len(table))).cast(pa.string()))
    pq.write_table(table, folder / "today.parquet")
    assert run(folder, format=format)["rows_out"] == len(table)
    found, expected = (
        ds.dataset(folder / "out", format=format).to_table(),
        Scorer(model).table(table),
    )
    if format == "parquet":
        assert found == expected
    else:
        assert found["key"].to_pylist() == list(range(len(table)))
        assert found["probability_top"].to_pylist() == [p[2] for p in expected[-1].to_pylist()]


def test_columns_that_a_tree_cannot_ask_about_pass_through_parquet_but_not_csv(folder):
    others = {
        "tags": pa.array([["a"], None, [], ["b", None], ["c"], ["d"]]),
        "blob": pa.array([b"\xff"] * 6),
        "wait": pa.array([5] * 6, pa.duration("s")),
        "at": pa.array([1] * 6, pa.timestamp("ns", "Asia/Tokyo")),
    }
    table = pa.table(TODAY.to_pydict() | others)
    pq.write_table(table, folder / "today.parquet")
    run(folder)
    assert pq.read_table(folder / "out").select(table.column_names) == table
    with pytest.raises(UserError, match="CSV cannot hold the column 'tags'"):
        run(folder, output="out.csv")


def test_csv_cells_come_out_as_they_went_in(folder):
    (folder / "in.csv").write_text(
        "Code,OUTLOOK,Humidity,Windy\n007,rain,high,TRUE\n1.50,?,high,False\n-5,=A1,high,true\n"
    )
    report = run(folder, input="in.csv", format="csv", null_values="?", probability_col="")
    assert (folder / "out/part-00000.csv").read_text().splitlines() == [
        "Code,OUTLOOK,Humidity,Windy,prediction",
        "007,rain,high,TRUE,no",
        "1.50,?,high,False,yes",
        "-5,'=A1,high,true,yes",
    ]
    assert [report["columns"]["outlook"][name] for name in ("missing", "unseen")] == [1, 1]


def test_a_file_without_a_header_is_matched_by_position(folder):
    (folder / "in.csv").write_text("sunny,high,true\nrain,high,false\n")
    run(folder, input="in.csv", header="no")
    assert pq.read_table(folder / "out")["prediction"].to_pylist() == ["no", "yes"]


def test_a_forests_contributions_are_columns_in_csv(folder):
    save_model(fit(WEATHER, trees=5), folder / "forest")
    run(folder, model="forest", format="csv", explain=True)
    found = pd.read_csv(folder / "out/part-00000.csv")
    total = found["base_value"] + found.filter(like="contributions_").sum(axis=1)
    assert np.allclose(total, found.filter(like="probability_").max(axis=1))


def test_one_leaf_scores_with_no_column_kept(folder):
    save_model(fit(WEATHER, max_depth=0), folder / "leaf")
    assert command(folder, model="leaf", keep="") == 0
    assert pq.read_table(folder / "out").drop(["probability"]).to_pydict() == {
        "prediction": ["yes"] * 6
    }


def test_scores_can_be_scored_again_under_other_names(folder):
    run(folder)
    with pytest.raises(UserError, match="already has a column 'prediction'"):
        run(folder, input="out", output="again")
    run(folder, input="out", output="again", prediction_col="p2", probability_col="s2")
    assert pq.read_table(folder / "again")["p2"] == SCORED["prediction"]


def test_too_many_unseen_rows_publish_nothing(folder, capsys):
    run(folder, keep="id")
    before = contents(folder / "out")
    assert command(folder, "--overwrite", max_unseen=0.4, report="report.json") == 3
    assert "3 of 6 rows stopped" in capsys.readouterr().err
    assert contents(folder / "out") == before
    report = json.loads((folder / "report.json").read_text())
    assert (report["published"], report["rows_in"], report["rows_out"]) == (False, 6, 0)
    assert command(folder, "--overwrite", max_unseen=0.5) == 0


def test_one_partition_is_replaced_and_the_others_are_not_touched(folder):
    for day in ("1/1", "1/2"):
        run(folder, partition=f"date={day},shop=a", report="report.json")
    first = contents(folder / "out/date=1%2F1")
    pq.write_table(TODAY[:2], folder / "today.parquet")
    with pytest.raises(UserError, match="already exists"):
        run(folder, partition="date=1/2,shop=a")
    run(folder, partition="date=1/2,shop=a", overwrite=True)
    assert contents(folder / "out/date=1%2F1") == first
    assert pq.read_table(folder / "out")["date"].to_pylist() == ["1/1"] * 6 + ["1/2"] * 2
    for other in ({}, {"partition": "date=1/2"}, {"partition": "shop=a"}):
        with pytest.raises(UserError, match="holds"):
            run(folder, overwrite=True, **other)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"output": "old"}, "already exists"),
        ({"output": ".", "overwrite": True}, "would replace the input"),
        ({"output": "model", "overwrite": True}, "would replace the model"),
        ({"input": "old", "output": "old", "overwrite": True}, "would replace the input"),
        ({"output": "old", "partition": "date=1"}, "not a table partitioned by date"),
        ({"report": "today.parquet", "overwrite": True}, "would replace the input"),
        ({"report": "out/report.json"}, "lies inside the output"),
        ({"report": "notes.txt"}, "already exists"),
        ({"keep": "idd"}, "lacks the column 'idd'. Did you mean 'id'"),
        ({"partition": "../x=1"}, "takes KEY=VALUE"),
        ({"partition": "prediction=1"}, "already has a column"),
        ({"output_table": "t"}, "not both"),
        ({"max_unseen": 5}, "at most 1"),
        ({"max_unsen": 0}, "Did you mean 'max_unseen'"),
    ],
)
def test_a_mistake_is_refused_and_nothing_changes(folder, given, message):
    run(folder, output="old", prediction_col="p", probability_col="")
    Path(folder, "notes.txt").write_text("mine")
    before = contents(folder)
    with pytest.raises(UserError, match=message):
        run(folder, **given)
    assert contents(folder) == before


def test_a_bad_row_late_in_the_input_leaves_the_older_result(folder):
    run(folder)
    (folder / "in.csv").write_text("outlook,humidity,windy\n" + "rain,high,true\n" * 10**5 + "x\n")
    before = contents(folder)
    assert command(folder, "--overwrite", input="in.csv") == 2
    assert contents(folder) == before


def test_a_partition_is_escaped_on_a_file_uri_too(folder):
    run(folder, output=(folder / "my out").as_uri(), partition="k=a/b")
    assert [p.name for p in (folder / "my out").iterdir()] == ["k=a%2Fb"]


@pytest.mark.parametrize(
    "log", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"]
)
@pytest.mark.parametrize("given", [{"partition": "day=1"}, {"output": "out/more"}, {}])
def test_the_folder_of_a_table_with_a_log_is_refused(folder, log, given):
    (folder / "out" / log).parent.mkdir(parents=True)
    (folder / "out" / log).write_text("{}")
    before = contents(folder)
    with pytest.raises(UserError, match="Write to that table with output_table"):
        run(folder, overwrite=True, **given)
    assert contents(folder) == before


def test_a_partition_of_a_streams_output_is_refused(folder):
    (folder / "out/_spark_metadata").mkdir(parents=True)
    with pytest.raises(UserError, match="a stream's output"):
        run(folder, partition="day=1")
