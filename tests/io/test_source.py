import pytest

from id3spark.cli.arguments import parse
from id3spark.io.source import Source

OPTIONS = {"url": "jdbc:x?a=1", "query": "select a, b from t where c=1 and d in (1,2)"}
ITEMS = [f"{key}={value}" for key, value in OPTIONS.items()]


@pytest.mark.parametrize("given", ["file", "one flag", "two flags"])
def test_an_option_may_hold_commas(tmp_path, given):
    (tmp_path / "s.toml").write_text(f"input_options = {ITEMS}")
    flags = {
        "file": ["--config", str(tmp_path / "s.toml")],
        "one flag": ["--input-options", ",".join(ITEMS)],
        "two flags": ["--input-options", ITEMS[0], "--input-options", ITEMS[1]],
    }
    _, settings = parse(["train", "--model", "m", "--input-format", "jdbc", *flags[given]])
    assert settings[Source].reader_options == OPTIONS
