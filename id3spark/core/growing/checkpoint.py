"""Resuming a run. Training is deterministic, so the result of each job can be kept and replayed."""

import hashlib
import io
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import batched
from typing import Any, Protocol

import numpy as np

from id3spark.core.arrays import Ints, Ragged
from id3spark.core.dataset import Item
from id3spark.core.growing.splitting import Splits
from id3spark.core.trees.tallies import Tallies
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
                tallies = tree.tallies
                classes = tallies.classes or Ragged.empty(0)
                arrays += [places, tree.codes.starts, tree.codes.items]
                arrays += [np.array(tallies.width), tallies.amounts, classes.starts, classes.items]
                arrays += [getattr(tree, name) for name in ARRAYS]
            return arrays

        result = []
        for own in batched(self._kept("subtrees", request, flat), len(ARRAYS) + 7, strict=True):
            places, codes, (width, amounts) = own[0], Ragged(*own[1:3]), own[3:5]
            tallies = Tallies(int(width), amounts, Ragged(*own[5:7]) if amounts.ndim == 1 else None)
            fields = dict(zip(ARRAYS, own[7:], strict=True))
            result.append((places, Tree(codes=codes, tallies=tallies, **fields)))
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
