"""What a fit on Spark cannot go below: moving the rows to Python, and learning without Spark."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from benchmarks.speed import fit_locally, through_spark, timed
from benchmarks.tables import table
from id3spark.spark.engine.crossing import packed
from id3spark.spark.session.starting import session

ROWS = {"strings": 5_000_000, "floats": 5_000_000, "mixed": 5_000_000, "wide": 500_000}


def main() -> None:
    def discard(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (batch for batch in batches if not len(batch))

    print("| Shape | Crossing to Python, s | Local engine, s |\n| --- | --- | --- |")
    with session() as spark:
        for shape, rows in ROWS.items():
            path = table(shape, rows)
            frame = through_spark(spark, path)
            sent = frame.select(*packed(frame, frame.columns)[1])
            crossing = timed(sent.mapInArrow(discard, sent.schema).collect)  # type: ignore[arg-type]
            local = timed(partial(fit_locally, path))
            print(f"| {shape} | {crossing.seconds:.1f} | {local.seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
