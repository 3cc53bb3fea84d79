"""The folder of one partition of an output, such as `scores/date=2027-01-02`."""

import re
from collections.abc import Sequence

from id3spark.errors import UserError
from id3spark.io.storage.filesystems import Storage
from id3spark.wording import named

_KEY = re.compile(r"[^\W_]\w*")  # readers skip a name that starts with `_`
_ESCAPED = re.compile(r"[\x00-\x1f\x7f\"#%'*/:=?\\{\[\]^]")  # as Hive and Spark escape them


def partition_of(pairs: Sequence[str]) -> dict[str, str]:
    partition: dict[str, str] = {}
    for pair in pairs:
        key, _, value = pair.partition("=")
        if not _KEY.fullmatch(key) or not value or key.lower() in map(str.lower, partition):
            raise UserError(
                f"{named('partition')} takes KEY=VALUE with each key once, as in date=2027-01-02, "
                f"not {pair!r}."
            )
        partition[key] = value
    return partition


def partition_folders(partition: dict[str, str]) -> list[str]:
    return [
        f"{key}={_ESCAPED.sub(lambda found: f'%{ord(found[0]):02X}', value)}"
        for key, value in partition.items()
    ]


def refuse_mixture(storage: Storage, path: str, partition: dict[str, str]) -> None:
    """A table reads back only if each of its levels holds nothing but folders of one key."""
    for key in reversed(partition):
        path = path.rpartition("/")[0]
        for name in storage.names(path):
            if name == "_spark_metadata":
                raise UserError(
                    f"{path} is a stream's output, of which Spark reads only the files in its log. "
                    f"Name another {named('output')}."
                )
            if not name.startswith((".", "_", f"{key}=")):
                raise UserError(
                    f"{path} holds {name}, so it is not a table partitioned by {key}. "
                    f"Name another {named('output')}."
                )
