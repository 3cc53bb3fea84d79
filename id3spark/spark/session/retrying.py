"""How long a command waits for a Spark Connect server that has stopped answering."""

import math
import time

from pyspark.sql.connect.client.retries import DefaultPolicy

_OUTAGE_SECONDS = 60
_PAUSE_SECONDS = 5  # at most, between two tries


class OneMinutePolicy(DefaultPolicy):
    """All calls share one minute. By default each waits ten, and so would each step of clean-up."""

    def __init__(self) -> None:
        super().__init__(max_retries=None, max_backoff=_PAUSE_SECONDS * 1000)
        self._first = self._latest = -math.inf  # failures of the current outage

    def can_retry(self, e: BaseException) -> bool:
        if not super().can_retry(e):
            return False
        now = time.monotonic()
        if now - self._latest > _OUTAGE_SECONDS:
            self._first = now
        self._latest = now
        return now - self._first < _OUTAGE_SECONDS
