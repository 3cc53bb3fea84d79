"""Resuming a run. Training is deterministic, so the result of each job can be kept and replayed."""

import hashlib
import io
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from id3spark.core.arrays import Ints, Ragged
from id3spark.core.dataset import Item
from id3spark.core.growing.splitting import Splits
from id3spark.core.trees.tree import ARRAYS, Tree
from id3spark.errors import UserError
from id3spark.wording import named

log = logging.getLogger("id3spark")
_IDENTITY = "checkpoint-identity"


class Store(Protocol):
    """A directory of small files, each of which is written whole or not at all."""

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, data: bytes) -> None: ...


def digest(parts: Iterable[Any]) -> str:
    """A hash of arrays and of objects with a full `repr`."""
    state = hashlib.sha256()
    for part in parts:
        state.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return state.hexdigest()


@dataclass(frozen=True)
class Checkpoint:
    """Results are filed under what was asked, so a run on another cluster reuses what fits."""

    store: Store | None = None

    @staticmethod
    def open(store: Store, identity: str) -> Checkpoint:
        known = store.read(_IDENTITY)
        if known is None:
            store.write(_IDENTITY, identity.encode())
        elif known != identity.encode():
            raise UserError(
                f"The {named('checkpoint')} directory belongs to a run with other data, settings "
                "or version. Delete it, or name another."
            )
        return Checkpoint(store)

    def splits(self, request: Iterable[Any], compute: Callable[[], Splits]) -> Splits:
        return Splits(*self._kept("level", request, lambda: list(compute())))

    def subtrees(
        self, request: Iterable[Any], compute: Callable[[], list[Item]]
    ) -> list[tuple[Ints, Tree]]:
        def flat() -> list[Any]:
            arrays: list[Any] = []
            for _, (places, tree) in compute():
                arrays += [places, tree.codes.starts, tree.codes.items]
                arrays += [getattr(tree, name) for name in ARRAYS]
            return arrays

        arrays, result = self._kept("subtrees", request, flat), []
        for start in range(0, len(arrays), len(ARRAYS) + 3):
            places, starts, items, *rest = arrays[start : start + len(ARRAYS) + 3]
            fields = dict(zip(ARRAYS, rest, strict=True))
            result.append((places, Tree(codes=Ragged(starts, items), **fields)))
        return result

    def _kept(
        self, kind: str, request: Iterable[Any], compute: Callable[[], list[Any]]
    ) -> list[Any]:
        if self.store is None:
            return compute()
        name = f"checkpoint-{kind}-{digest(request)[:32]}.npz"
        if (data := self.store.read(name)) is not None:
            log.info(f"resumed {kind} from the checkpoint")
            return list(np.load(io.BytesIO(data), allow_pickle=False).values())
        arrays, buffer = compute(), io.BytesIO()
        np.savez(buffer, *arrays)
        self.store.write(name, buffer.getvalue())
        return arrays
