from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from id3spark.errors import UserError
from id3spark.io.source import Source
from id3spark.io.tables.opening import open_table


@pytest.mark.parametrize(
    "wrap",
    [
        lambda year: date(year, 1, 1),
        lambda year: datetime(year, 1, 1),
        lambda year: [{"day": date(year, 1, 1)}],
    ],
)
def test_dates_that_spark_2_wrote_are_refused_only_before_1900(tmp_path, caplog, wrap):
    table = pa.table({"new": [wrap(1900), None], "old": [None, wrap(1500)]})
    noted = table.replace_schema_metadata({"org.apache.spark.version": "2.4.8"})
    pq.write_table(noted, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    opened = open_table(Source(str(tmp_path)))
    assert sum(len(batch) for _, batch in opened.batches(["new"]).collect("read")) == 2
    assert not caplog.records
    with pytest.raises(UserError, match=r"t\.parquet: it has dates before 1900"):
        opened.batches(["old"]).collect("read")
