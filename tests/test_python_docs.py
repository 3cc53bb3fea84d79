"""The examples of docs/python.md and docs/explanations.md."""

import doctest
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run_examples(name, out):
    # The JVM keeps its own working directory, so the paths are made absolute.
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    page = page.replace('"examples/', f'"{ROOT}/examples/').replace('"out/', f'"{out}/')
    return doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(page, {}, name, None, 0))


def test_the_examples_print_what_the_page_shows(spark, tmp_path):
    failed, tried = run_examples("python.md", tmp_path)
    assert tried > 20 and not failed


def test_the_example_of_shapley_values(tmp_path):
    failed, tried = run_examples("explanations.md", tmp_path)
    assert tried > 5 and not failed
