"""What a Python worker does with one partition: read its items, run the tasks, and answer."""

import gc
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import pyarrow as pa

from id3spark.core.dataset import Item, Task
from id3spark.spark.session.broadcast import Broadcast

_HELD_BYTES = 128 << 20
Reader = Callable[[Iterable[pa.RecordBatch]], Iterable[Item]]
Writer = Callable[[Iterator[Item]], Iterator[pa.RecordBatch]]


@dataclass(frozen=True)
class Stage:
    read: Reader
    tasks: tuple[Task, ...]
    write: Writer
    nonce: str  # keeps two fits on one frame from sharing, and then releasing, one cache entry

    def run(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Nothing is sent while input still arrives: large batches going both ways at once can
        fill the socket and stall the task for good. Until then they wait in memory or in a file."""
        ahead = next(batches, None)

        def arriving() -> Iterator[pa.RecordBatch]:
            nonlocal ahead
            while (batch := ahead) is not None:
                ahead = next(batches, None)
                yield batch

        items = self.read(arriving())
        for task in self.tasks:
            items = task(iter(items))
        with _Waiting() as waiting:
            for answer in self.write(iter(items)):
                waiting.add(answer)
                if ahead is None:
                    yield from waiting.release()
            for _ in batches:
                pass
            yield from waiting.release()
        _freeze(len(sys.modules) // 50)


def run_stage(
    stage: Broadcast[Stage], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    return stage.open().run(batches)


class _Waiting(tempfile.SpooledTemporaryFile[bytes]):
    """A queue of batches, which moves to a file past `_HELD_BYTES`."""

    def __init__(self) -> None:
        super().__init__(1)  # a file only once it is written to
        self._queue: deque[pa.RecordBatch | tuple[int, int, pa.Schema]] = deque()
        self._room = _HELD_BYTES

    def __enter__(self) -> _Waiting:
        return self

    def add(self, batch: pa.RecordBatch) -> None:
        if batch.nbytes <= self._room or not self._queue:
            self._room -= batch.nbytes
            self._queue.append(batch)
        else:
            self._queue.append((self.seek(0, 2), self.write(batch.serialize()), batch.schema))

    def release(self) -> Iterator[pa.RecordBatch]:
        while self._queue:
            if isinstance(kept := self._queue.popleft(), tuple):
                start, size, schema = kept
                self.seek(start)
                kept = pa.ipc.read_record_batch(pa.py_buffer(self.read(size)), schema)
            yield kept


@cache
def _freeze(_imported: int) -> None:
    """A worker collects garbage after every task, and walking all of numba, pandas and pyspark
    takes longer than a small task. So what is left after a round of imports is set aside."""
    gc.collect()
    gc.freeze()
