"""The report, saved as a PDF and read back."""

import re

import numpy as np

from id3spark.export.view import View
from tests.export.page.support import full, loans, wordy
from tests.export.support import fit


def test_a_folded_tree_prints_whole_and_without_controls(page):
    model = wordy(6)
    page.open(model)
    page.find("#fold").click()
    text = page.printed()
    tree, rest = text.split(" Leaves ", 1)
    view = View(model)
    assert all(view.words.condition(condition) in tree for condition in view.branches.conditions)
    assert "64 leaves, on the training rows" in rest and len(set(re.findall(r"#\d+", rest))) == 64
    assert "window_rounds" in rest
    assert not re.search("not printed|Unfold|Search|Show more|Clear|Every class", text)
    assert len(page.cells("#leaves")) == 16 and len(page.texts(".line")) == 3


def test_a_large_tree_says_what_is_cut(page):
    page.open(full(10))
    page.run('dispatchEvent(new Event("beforeprint"))')  # a PDF of 40 pages would take long
    assert "cut at depth 9: 1,024 of its 2,047 nodes are not printed" in page.texts(".cut")[0]
    assert len(page.texts("#printed .line")) == 1023
    assert page.texts("#printed .muted") == ["2 nodes hidden"] * 512
    assert page.texts("#leaves-note")[0].startswith("The first 200 of 1,024 leaves")


def test_long_sets_print_whole_though_the_screen_shortens_them(page):
    towns = np.repeat([f"town{number:03}" for number in range(120)], 30)
    labels = np.repeat(np.arange(120) % 2, 30)
    page.open(fit({"town": towns, "y": labels}, split="binary", features=("town",)))
    assert "town06" not in page.find("#node-1").text
    assert page.printed().count("town060") == 2  # in the outline and in the leaves


def test_a_forest_prints_the_chosen_tree_its_plots_and_a_traced_row(page):
    page.open(fit(loans(300, 0), trees=3, max_depth=2))
    page.choose("#trees", "Tree 2")
    page.choose("[data-feature=region]", "S")
    text = page.printed()
    assert "This is tree 2 of a forest of 3" in text
    assert "Read as: region = S" in text and "false positive rate" in text
