"""Every command as a whole process, on CSV tables of three sizes, to see how its time grows."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

OUT = Path("out/commands")
_TRAIN = "train --input {data} --overwrite --model {out}/"
_SCORE = "score --input {data} --overwrite --output {out}/scores --model {out}/"
_SHOW = "show --overwrite --output {out}/shown --model {out}/"
WORK = {
    "train": _TRAIN + "id3",
    "train, c45": _TRAIN + "c45 --algorithm c45",
    "train, auto": _TRAIN + "auto --algorithm auto",
    "train, regression by cart": _TRAIN + "n --algorithm cart --task regression --label price",
    "train, 20 trees": _TRAIN + "forest --trees 20",
    "score": _SCORE + "id3",
    "score to CSV, explained": _SCORE + "auto --format csv --explain",
    "score, forest, explained": _SCORE + "forest --explain",
    "evaluate": "evaluate --input {data} --model {out}/id3",
    "gains": "gains --input {data}",
    "diff, with rows": "diff {out}/id3 {out}/c45 --input {data}",
} | {
    f"show {form}": _SHOW + f"id3 --format {form}"
    for form in ("text", "rules", "json", "dot", "html", "pmml")
}


def orders(rows: int) -> Path:
    """An identifier, dates, a column of 3,000 values, gaps, and a label with 10% noise."""
    random = np.random.default_rng(rows)
    shop, day = random.zipf(1.3, rows) % 3000, random.integers(19_000, 20_000, rows)
    size, weight = random.integers(5, size=rows), random.lognormal(size=rows).round(3)
    late = (shop % 4 == 0) ^ (weight > 2) ^ (day > 19_800) ^ (random.random(rows) < 0.1)
    columns = {
        "order": np.char.add("o", np.arange(rows).astype(str)),
        "day": pa.array(day.astype(np.int32)).cast(pa.date32()),
        "shop": np.char.add("shop ", shop.astype(str)),
        "size": np.array(["XS", "S", "M", "L", "XL"])[size],
        "weight": pa.array(weight, mask=random.random(rows) < 0.05),
        "gift": random.random(rows) < 0.2,
        "price": (10 + 5 * size + weight + random.normal(size=rows)).round(2),
        "late": np.where(late, "late", "on time"),
    }
    pyarrow.csv.write_csv(pa.table(columns), path := OUT / f"orders-{rows}.csv")
    return path


def seconds(work: str, data: Path, engine: str) -> float:
    words = [word.format(data=data, out=data.with_suffix("")) for word in work.split()]
    began = time.perf_counter()
    command = [sys.executable, "-m", "id3spark", *words, "--engine", engine, "--quiet"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=["local", "spark"], default="local")
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 100_000, 1_000_000])
    arguments = parser.parse_args()
    OUT.mkdir(parents=True, exist_ok=True)
    tables = [orders(rows) for rows in arguments.rows]
    print("| Command | " + " | ".join(f"{rows:,} rows" for rows in arguments.rows) + " |")
    print("| --- " * (len(tables) + 1) + "|")
    for name, work in WORK.items():
        cells = [f"{seconds(work, data, arguments.engine):.1f}" for data in tables]
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
