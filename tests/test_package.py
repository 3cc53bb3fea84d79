"""What `import id3spark` offers, and what it leaves alone."""

import subprocess
import sys

import pytest

import id3spark


def test_importing_loads_no_library():
    code = "import sys, id3spark; print(*{'numpy', 'pyarrow', 'pyspark'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == []


def test_every_public_name_is_there():
    assert [getattr(id3spark, name).__name__ for name in id3spark.__all__] == id3spark.__all__
    assert set(id3spark.__all__) <= set(dir(id3spark))
    with pytest.raises(AttributeError, match="no attribute 'Tree'"):
        _ = id3spark.Tree
