// Puts the page together.

const trees = DATA.trees.map((data) => new Tree(data));
const outline = new Outline(showNode);

function showTree(tree) {
  showLegend(tree);
  outline.show(tree);
  if (byId("search").value) outline.search(byId("search").value);
}

showHeader(trees);
showCards();
setUpTrace(trees, outline);
byId("trees").hidden = trees.length === 1;
byId("trees").append(...trees.map((tree) => new Option(`Tree ${tree.number}`)));
byId("trees").addEventListener("change", ({ target }) => {
  showTree(trees[target.selectedIndex]);
  if (byId("answer").querySelector(".pill")) byId("row").dispatchEvent(new Event("input"));
});
byId("search").addEventListener("input", ({ target }) => outline.search(target.value));
byId("search").addEventListener("keydown", ({ key, shiftKey }) => {
  if (key === "Enter") outline.step(shiftKey ? -1 : 1);
});
byId("previous").addEventListener("click", () => outline.step(-1));
byId("next").addEventListener("click", () => outline.step(1));
byId("unfold").addEventListener("click", () => outline.foldAll(false));
byId("fold").addEventListener("click", () => outline.foldAll(true));
showTree(trees[0]);
