"""What `import id3spark` offers, and what it leaves alone."""

import graphlib
import subprocess
import sys

import grimp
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


def test_no_modules_import_each_other_in_a_cycle():
    graph = grimp.build_graph("id3spark", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_the_entropy_of_counts_compiles_nothing():
    code = "import sys, id3spark; print(id3spark.entropy(counts=[4, 4]), 'numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"1.0", b"False"]
