"""Messages name settings by their flags. A Python caller sees the names that they wrote."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from id3spark.errors import UserError

# What stands in quotes is the user's own text.
_QUOTED_OR_FLAG = re.compile(r"(?<!\w)'[^']*'|--([a-z]+(?:-[a-z]+)*)")


@contextmanager
def settings_named(name: Callable[[str], str]) -> Iterator[None]:
    """Reword a `UserError`: `--max-depth` becomes `name("max_depth")`."""
    try:
        yield
    except UserError as error:
        message = str(error).replace("add --task regression", "use ID3Regressor")
        error.args = (
            _QUOTED_OR_FLAG.sub(lambda m: name(m[1].replace("-", "_")) if m[1] else m[0], message),
        )
        raise
