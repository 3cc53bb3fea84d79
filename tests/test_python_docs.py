"""The examples of docs/python.md."""

import doctest
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_examples_print_what_the_page_shows(spark, tmp_path):
    # The JVM keeps its own working directory, so the paths are made absolute.
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    page = page.replace('"examples/', f'"{ROOT}/examples/').replace('"out/', f'"{tmp_path}/')
    examples = doctest.DocTestParser().get_doctest(page, {}, "python.md", None, 0)
    failed, tried = doctest.DocTestRunner().run(examples)
    assert tried > 20 and not failed
