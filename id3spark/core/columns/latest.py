"""Finding the latest rows of a table, to hold them out."""

from copy import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from id3spark.core.columns import kinds
from id3spark.core.columns.column import Column
from id3spark.core.columns.spelling import matches
from id3spark.core.columns.summary import Summary
from id3spark.errors import UserError
from id3spark.settings import Settings
from id3spark.wording import named


class Latest(NamedTuple):
    """The rows whose code in `column` is `first_code` or above."""

    place: int  # of the column in a chunk
    column: Column
    first_code: int

    @staticmethod
    def of(place: int, column: Column, summary: Summary, settings: Settings) -> Latest:
        """About the holdout's share of the rows. Rows with one value stay on one side."""
        if column.numeric:
            histogram = kinds.histogram_of(column, summary)
            counts = histogram.counts
        else:
            counts = column.counts[1:]
            dated = column.values and matches(pa.array(column.values), r"^\d{4}(\D|$)").all()
            if column.type == "text" and not (dated or column.name in (settings.ordered or ())):
                raise UserError(
                    f"{named('holdout_by')} names {column.name!r}, whose texts have no order in "
                    f"time. List it in {named('numeric')} if they are dates or numbers, or give "
                    f"their order with {named('ordered')}."
                )
        if np.count_nonzero(counts) < 2:
            raise UserError(
                f"{named('holdout_by')} names {column.name!r}, which has no two different values."
            )
        assert settings.holdout is not None
        earlier = np.cumsum(counts)[:-1] / counts.sum()
        distance = np.abs(1 - earlier - settings.holdout) + ((earlier == 0) | (earlier == 1))
        last = int(np.argmin(distance))  # the last value that training keeps
        if column.numeric:
            return Latest(place, replace(column, edges=histogram.highs[[last]]), 2)
        return Latest(place, column, last + 2)
