// Puts the page together.

const PAPER = { width: 660, height: 680 }; // pixels for the drawing on the first page, A4 or Letter

const trees = DATA.trees.map((data) => new Tree(data));
const outline = new Outline((tree, node) => {
  showNode(tree, node);
  drawing.select(tree, node);
});
const drawing = new Drawing((node) => outline.select(node));
const leaves = new Leaves((node) => {
  outline.select(node);
  outline.box.focus();
});
const search = new Search(outline);
const trace = new Trace(trees, outline);

function showTree() {
  const tree = trees[byId("trees").selectedIndex];
  showLegend(tree);
  for (const part of [drawing, leaves, outline]) part.show(tree);
  if (search.box.value) search.run();
  if (trace.filled) trace.run();
}

showHeader(trees);
byId("cards").append(...plotCards(trees), ...evaluationCards(), ...modelCards());
byId("trees").hidden = trees.length === 1;
byId("trees").append(...trees.map((tree) => new Option(`Tree ${tree.number}`)));
byId("trees").addEventListener("change", showTree);
byId("unfold").addEventListener("click", () => outline.foldAll(false));
byId("fold").addEventListener("click", () => outline.foldAll(true));
window.addEventListener("resize", placePanel);
window.addEventListener("beforeprint", () => {
  printTree(outline.tree);
  leaves.draw(MOST_PRINTED_LEAVES);
  drawing.fit(PAPER);
});
window.addEventListener("afterprint", () => {
  byId("printed").replaceChildren();
  leaves.draw();
  drawing.fit();
});
showTree();
