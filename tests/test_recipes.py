"""The recipes of docs/recipes.md, run as the page has them."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from id3spark.cli.main import main

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def in_a_copy_of_the_root(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


def blocks(heading, language):
    page = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")
    section = page.split(f"\n## {heading}")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section.replace("\\\n", ""), re.DOTALL)


def run(code):
    exec(code, names := {})
    return names


def test_moving_from_mllib(spark, capsys):
    [code] = blocks("Move from MLlib", "python")
    names = run(code.replace('"examples/', f'"{ROOT}/examples/'))  # the JVM has its own directory
    assert [capsys.readouterr().out] == blocks("Move from MLlib", "text")
    assert names["area"] == pytest.approx(40 / 45)  # of the 5 x 9 pairs, 36 are in order and 8 tie


def test_a_rare_class():
    making, *commands = map(shlex.split, blocks("A rare class", "sh")[0].splitlines())
    run(Path(making[1]).read_text())
    assert [main(words[1:]) for words in commands] == [0] * 4
    leaves, scores = pd.read_csv("out/leaves.csv"), pd.read_parquet("out/flagged")
    flagged = leaves[leaves["prediction"] == "yes"]
    assert len(leaves) <= 6
    assert "channel=web" in leaves["rule"][0] and "amount>" in leaves["rule"][0]
    assert "account_days<=" in flagged["rule"].iloc[-1]
    assert flagged["input_capture"].max() > 0.6 and flagged["input_share"].sum() < 0.06
    assert set(scores["leaf_id"]) <= set(leaves["leaf"])
    manifest, report = (
        json.loads(Path(path).read_text())
        for path in ("out/fraud/manifest.json", "out/flagged/_report.json")
    )
    assert manifest["hash"] == report["model_hash"]


@pytest.fixture
def logged():
    with mock.patch.dict(os.environ):
        yield run(blocks("Log and serve", "python")[0])


def test_logging_with_mlflow(logged):
    assert logged["scores"]["prediction"].tolist() == logged["y"].tolist()
    metrics = logged["mlflow"].last_active_run().data.metrics
    assert metrics == {"accuracy": logged["tree"].model_.training["validation"]["accuracy"]}


@pytest.mark.slow
def test_serving_with_mlflow(logged):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    serve, curl = (shlex.split(line.replace("5000", port)) for line in blocks("Log and", "sh"))
    serve[serve.index("$MODEL_URI")] = logged["logged"].model_uri
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    headers = dict([curl[3].split(": ")])
    request = urllib.request.Request(f"http://{curl[1]}", curl[5].encode(), headers)
    with subprocess.Popen(serve, start_new_session=True) as server:
        try:
            for _ in range(300):
                with socket.socket() as probe:
                    if server.poll() is not None or not probe.connect_ex(("127.0.0.1", int(port))):
                        break
                time.sleep(0.5)
            answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
            assert json.load(answer) == json.loads(blocks("Log and serve", "json")[0])
        finally:
            os.killpg(server.pid, signal.SIGTERM)
