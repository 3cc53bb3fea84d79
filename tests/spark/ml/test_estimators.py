"""Fitting and scoring through pyspark.ml."""

import datetime
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import pandas as pd
import pyarrow as pa
import pytest
from chispa import assert_df_equality

from id3spark import ID3Classifier, ID3Model, ID3Regressor, Source, UserError, sklearn
from id3spark.core.growing.grower import Growth

WEATHER = Path(__file__).parents[3] / "examples" / "weather.csv"
RULES = {
    "outlook=overcast -> yes",
    "outlook=rainy & windy=false -> yes",
    "outlook=rainy & windy=true -> no",
    "outlook=sunny & humidity=high -> no",
    "outlook=sunny & humidity=normal -> yes",
}


@pytest.fixture(scope="module")
def weather(spark):
    return spark.createDataFrame(pa.Table.from_pandas(pd.read_csv(WEATHER))).coalesce(2)


@pytest.fixture(scope="module")
def model(weather):
    return ID3Classifier(labelCol="play", maxDepth=8).fit(weather)


def test_the_textbook_tree(model):
    assert set(model.export("rules").splitlines()) == RULES
    assert (model.classes, model.depth, model.numNodes) == (["no", "yes"], 2, 8)
    assert model.usedColumns == ["outlook", "humidity", "windy"]
    # The root's gain on 14 rows, and two perfect splits of 5 rows each, of 14 * 0.940286 bits.
    assert model.featureImportances["outlook"] == pytest.approx(0.246750 / 0.940286, abs=1e-5)
    assert model.training["rows"] == 14


def test_the_model_tells_how_it_was_trained(model):
    assert (model.getMaxDepth(), model.getCriterion(), model.getLabelCol()) == (
        8,
        "entropy",
        "play",
    )
    with pytest.raises(UserError, match="maxDepth is fixed by training"):
        model.setMaxDepth(1)


def test_transform_adds_columns_under_the_given_names(model, weather):
    scored = model.transform(weather, {model.predictionCol: "the.guess"})
    expected = weather.selectExpr(
        "*", "play `the.guess`", "if(play = 'no', array(1d, 0d), array(0d, 1d)) probability"
    )
    assert_df_equality(scored, expected, ignore_nullable=True, ignore_metadata=True)


def test_a_path_serves_as_a_table(spark, tmp_path):
    model = ID3Classifier().fit(WEATHER)
    assert model.export("rules").lower().count("\n") == 5
    other = tmp_path / "rows.txt"
    other.write_text("outlook|humidity|windy\nsunny|high|true\n")
    assert model.transform(Source(str(other), delimiter="|")).first().prediction == "no"


def test_a_column_named_label_is_the_label_wherever_it_stands(weather):
    frame = weather.selectExpr("play label", "outlook", "windy")
    assert ID3Classifier(maxDepth=0).fit(frame).classes == ["no", "yes"]


def test_a_sql_function(spark, model, weather):
    model.register("plays", spark)
    for arguments in ("struct(*)", "outlook, humidity, windy"):
        rows = spark.sql(f"select play, plays({arguments}).prediction from {{t}}", t=weather)
        assert [play == prediction for play, prediction in rows.collect()] == [True] * 14


def test_regression(spark):
    frame = spark.sql("select * from values ('a', 1d), ('a', 3d), ('b', 10d) t(kind, price)")
    model = ID3Regressor().fit(frame)
    assert model.transform(frame).toPandas().to_dict("list") == {
        "kind": ["a", "a", "b"],
        "price": [1, 3, 10],
        "prediction": pytest.approx([2, 2, 10]),
    }


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_ansi_mode_changes_nothing(spark, ansi):
    table = pd.DataFrame(
        {
            "text": ["1", "x", None, "", "1", "x"] * 4,
            "big": [2**62, -(2**62), 0] * 8,
            "real": [float("inf"), 1e-7, 2e-7, 1e300] * 6,
            "day": [datetime.date(2024, 1, day) for day in range(1, 25)],
            "label": [row * row % 7 < 2 for row in range(24)],
        }
    )
    local = sklearn.ID3Classifier().fit(table.drop(columns="label"), table["label"])
    before = spark.conf.get("spark.sql.ansi.enabled")
    spark.conf.set("spark.sql.ansi.enabled", ansi)
    try:
        frame = spark.createDataFrame(pa.Table.from_pandas(table))
        model = ID3Classifier().fit(frame)
        assert [row.prediction for row in model.transform(frame).collect()] == [*table["label"]]
    finally:
        spark.conf.set("spark.sql.ansi.enabled", before)
    assert model.export() == local.export()


def test_mistakes_name_params(weather):
    with pytest.raises(UserError, match=r"labelCol names the column 'Play'.*Did you mean 'play'"):
        ID3Classifier(labelCol="Play").fit(weather)
    with pytest.raises(UserError, match="use ID3Regressor"):
        ID3Classifier(criterion="variance").fit(weather)
    with pytest.raises(UserError, match=r"pandas's DataFrame.*id3spark\.sklearn"):
        ID3Classifier().fit(pd.DataFrame())
    with pytest.raises(UserError, match="is a stream"):
        ID3Classifier().fit(weather.sparkSession.readStream.format("rate").load())


def test_a_notebook_shows_the_tree_and_text_stays_text():
    hostile = '"><script>alert(1)</script>'
    model = ID3Model(sklearn.ID3Classifier().fit([[hostile], ["b"]], [0, 1]).model_)
    shown = ElementTree.fromstring(model._repr_html_())
    assert "<script>alert(1)</script>" in "".join(shown.itertext())
    assert not [element for element in shown.iter() if element.tag.endswith("script")]


def test_an_interrupted_fit_resumes_from_its_checkpoint(weather, tmp_path):
    estimator = ID3Classifier(checkpoint=str(tmp_path / "kept"), levelByLevel=True)
    with (
        mock.patch.object(Growth, "extend", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        estimator.fit(weather)
    assert len(list((tmp_path / "kept").iterdir())) == 2  # the identity, and level 0
    assert set(estimator.fit(weather).export("rules").splitlines()) == RULES
    assert not (tmp_path / "kept").exists()


def test_the_warning_about_pandas_3_does_not_reach_the_caller(spark, recwarn):
    frame = spark.range(0, 8, 1, 1).selectExpr("id % 2 = 0 as even", "id % 2 as label")
    assert ID3Classifier().fit(frame).transform(frame).where("label = prediction").count() == 8
    assert not [found for found in recwarn if "pandas" in str(found.message)]
