import re
from pathlib import Path

import pytest

from id3spark.cli.arguments import parse
from id3spark.cli.command import COMMANDS, Command
from id3spark.cli.engine import Engine
from id3spark.cli.score import Scoring
from id3spark.cli.train import Saving
from id3spark.errors import UserError
from id3spark.io.source import Source
from id3spark.settings import Settings
from id3spark.wording import COMMAND_LINE
from tests.cli.settings_page import PAGE, page

JOB = Path(__file__).parents[2] / "conf" / "job.toml"
TRAIN = "train --input a.csv --model m"


@pytest.fixture
def configured(tmp_path):
    def given(text, line):
        (tmp_path / "job.toml").write_text(text, encoding="utf-8")
        return parse([*line.split(), "--config", str(tmp_path / "job.toml")])[1]

    return given


@pytest.mark.parametrize("name", COMMANDS)
def test_help_names_every_setting(cli, name):
    status, out, _ = cli(f"{name} --help")
    command = Command.named(name)
    assert status == 0
    for key in command.declared:
        assert (key.upper() if key in command.positional else COMMAND_LINE.spell(key)) in out


def test_flags_become_checked_settings():
    line = f"{TRAIN} --max-depth 3 --exclude a,b --exclude=c --class-weights yes=2 --seed -1"
    assert parse(line.split())[1][Settings] == Settings(
        max_depth=3, exclude=("a", "b", "c"), class_weights={"yes": 2}, seed=-1
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "no command 'trian'. Did you mean 'train'"),
        ("--input a.csv", "command comes first"),
        ("train", "needs --input and --model"),
        (f"{TRAIN} --max-dept 3", "not take --max-dept. Did you mean '--max-depth'"),
        (f"{TRAIN} --max-depth", "expected one argument"),
        (f"{TRAIN} --max-depth deep", "--max-depth takes a whole number"),
        (f"{TRAIN} --algorithm c4.5", "Did you mean 'c45'"),
        (f"{TRAIN} --master local --remote sc://x", "not both"),
        (f"{TRAIN} --engine local --master local[2]", "--master needs --engine spark"),
        (f"{TRAIN} --spark-conf memory", "KEY=VALUE"),
        (f"{TRAIN} --config absent.toml", "Cannot read --config absent.toml"),
        ("diff one", "MODEL_B"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(cli, line, message):
    status, out, err = cli(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_flags_override_a_section_which_overrides_the_top_level(configured):
    text = """\ufeff
        model = "m"
        input = "all.csv"
        overwrite = true
        max-depth = 1
        seed = 1
        holdout = 0.2
        master = "yarn"
        [train]
        max_depth = 2
        seed = 2
        exclude = ["a,b"]
        [score]
        input = "new.csv"
        output = "o"
    """
    given = configured(text, "train --seed 3 --table t --cross-validate 4 --no-overwrite")
    assert given[Settings] == Settings(max_depth=2, seed=3, exclude=("a,b",), cross_validate=4)
    assert (given[Source], given[Saving]) == (Source(table="t"), Saving(model="m"))
    given = configured(text, "score --engine local")
    assert given[Scoring] == Scoring(model="m", output="o", overwrite=True)
    assert (given[Source].input, given[Engine]) == ("new.csv", Engine(engine="local"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("maxDepth = 3", "Unknown key 'maxDepth' in .*job.toml. Did you mean 'max_depth'"),
        ("[score]\nmax_unsen = 1", r"in \[score\] of .*Did you mean 'max_unseen'"),
        ("[score]\nalgorithm = 'c45'", r"Unknown key 'algorithm' in \[score\]"),
        ("[trian]\nseed = 1", "Did you mean 'train'"),
        ("seed = 'one'", "In .*job.toml: seed takes a whole number"),
        ("max-depth = 1\nmax_depth = 2", "twice"),
        ("label = play", "not valid TOML.*line 1"),
    ],
)
def test_a_mistake_anywhere_in_the_file_is_named(configured, text, message):
    with pytest.raises(UserError, match=message):
        configured(text, TRAIN)


@pytest.mark.parametrize("name", ["train", "score", "evaluate"])
def test_the_example_job_is_valid_with_every_line_switched_on(configured, name):
    text, switched = re.subn(r"^#(?=\w)", "", JOB.read_text(), flags=re.MULTILINE)
    assert switched > 10
    assert configured(text, name)[Engine].master == "spark://host:7077"


def test_the_example_job_runs(cli):
    Path("examples").symlink_to(JOB.parents[1] / "examples")
    outcomes = [
        cli(f"{name} --engine local --config", JOB) for name in ("train", "score", "evaluate")
    ]
    assert [outcome.status for outcome in outcomes] == [0, 0, 0]
    assert re.search(r"Accuracy +100.00%", outcomes[-1].out)


def test_the_settings_page_equals_the_declarations():
    assert PAGE.read_text(encoding="utf-8") == page(), "run: python -m tests.cli.settings_page"
