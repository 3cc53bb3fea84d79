"""How time and memory grow. Each case trains in its own process with the memory of `conf/`."""

import argparse
import json
import logging
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.tables import table
from id3spark import ID3Classifier
from id3spark.spark.session.starting import session

DEPTH_15: dict[str, Any] = {"split": "binary", "maxDepth": 15}
# Spark's own defaults, with only about 70 MB to cache in.
NO_ROOM = {
    "spark.driver.memory": "1g",
    "spark.memory.fraction": "0.1",
    "spark.serializer.objectStreamReset": "100",
}


class Case(NamedTuple):
    shape: str
    rows: int
    params: dict[str, Any] = DEPTH_15
    conf: dict[str, str] | None = None
    partitions: int = 0  # if set, a DataFrame in so many partitions, and not the files


CASES = {
    "5,000,000 rows": Case("strings", 5_000_000),
    "50,000,000 rows": Case("strings", 50_000_000),
    "50,000,000 rows, blocks on disk": Case("strings", 50_000_000, conf=NO_ROOM),
    "ID3 to full depth": Case("strings", 5_000_000, {}),
    "Level by level": Case("strings", 5_000_000, DEPTH_15 | {"levelByLevel": True}),
    "2,500 columns": Case("2500-columns", 100_000),
    "A column of 100,000 values": Case("100000-values", 5_000_000),
    "200 classes": Case("200-classes", 5_000_000),
    "2,000 partitions": Case("strings", 5_000_000, partitions=2000),
}


class _Levels(logging.Handler):
    """Keeps the bytes that each level's progress line reports."""

    def __init__(self) -> None:
        super().__init__()
        self.received: list[int] = []

    def emit(self, record: logging.LogRecord) -> None:
        if found := re.search(r"([\d,]+) bytes", record.getMessage()):
            self.received.append(int(found[1].replace(",", "")))


def train(case: Case) -> dict[str, Any]:
    lines = Path("conf/spark-defaults.conf").read_text().splitlines()
    conf = dict(line.split() for line in lines if line.startswith("spark.driver.memory"))
    with session(conf=conf | (case.conf or {})) as spark:
        learner: Any = ID3Classifier(exclude=["id"], **case.params)
        for _ in range(2):
            learner.copy({learner.maxDepth: 3}).fit(table("mixed", 1_000_000))
        data: Any = table(case.shape, case.rows)
        if case.partitions:
            data = spark.read.parquet(data).repartition(case.partitions)
        log, levels = logging.getLogger("id3spark"), _Levels()
        log.addHandler(levels)
        log.setLevel(logging.INFO)
        spark.sparkContext.setJobGroup("fit", "fit")
        began = time.perf_counter()
        nodes = learner.fit(data).numNodes
        seconds = time.perf_counter() - began
        jobs = len(spark.sparkContext.statusTracker().getJobIdsForGroup("fit"))
    return {"seconds": seconds, "nodes": nodes, "jobs": jobs, "received": levels.received}


def watch(name: str) -> str:
    """A row of the table, with the peak resident memory of each kind of process."""
    table(CASES[name].shape, CASES[name].rows), table("mixed", 1_000_000)
    command = [sys.executable, "-m", "benchmarks.scale", "--train", name]
    peaks = {"driver": 0, "JVM": 0, "worker": 0}
    with psutil.Popen(command, stdout=subprocess.PIPE) as driver:
        while driver.poll() is None:
            with suppress(psutil.Error):
                for process in [driver, *driver.children(recursive=True)]:
                    kind = "JVM" if process.name() == "java" else "worker"
                    kind = "driver" if process is driver else kind
                    peaks[kind] = max(peaks[kind], process.memory_info().rss >> 20)
            time.sleep(0.1)
        if driver.returncode:
            raise SystemExit(f"{name} failed.")
        found = json.load(driver.stdout)
    cells = [
        f"{found['seconds']:.1f}",
        f"{found['nodes']:,}",
        found["jobs"],
        len(found["received"]),
    ]
    cells += [f"{max(found['received'], default=0):,}", *(f"{mb:,}" for mb in peaks.values())]
    return f"| {name} | " + " | ".join(map(str, cells)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--train", choices=CASES, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.train:
        print(json.dumps(train(CASES[arguments.train])))
        return
    print(
        "| Case | Seconds | Nodes | Spark jobs | Levels by pass | Most bytes to the driver in a "
        "level | Driver, MB | JVM, MB | Largest worker, MB |\n" + "| --- " * 9 + "|"
    )
    for name in arguments.only:
        print(watch(name), flush=True)


if __name__ == "__main__":
    main()
