// The tree on paper: every line whatever is folded, or the top levels and a note of what is cut.

const MOST_PRINTED = 2000; // lines

function printTree(tree) {
  // Nodes are in level order, so the first ones are always a tree. Keep whole levels if any fit.
  const cutLevel = tree.level[MOST_PRINTED];
  const size = cutLevel > 1 ? tree.level.indexOf(cutLevel) : Math.min(tree.size, MOST_PRINTED);
  const hidden = Int32Array.from(tree.hidden ?? { length: tree.size });
  for (let node = tree.size - 1; node >= size; node--)
    hidden[tree.parent[node]] += hidden[node] + 1;

  const notes = [];
  if (DATA.forestSize > 1) {
    notes.push(
      `This is tree ${tree.number} of a forest of ${amount(DATA.forestSize)}. The others are not printed.`,
    );
  }
  if (size < tree.size) {
    const all = size + sum(hidden.subarray(0, size));
    const cut = `${amount(all - size)} of its ${amount(all)} nodes are not printed`;
    notes.push(
      `Printing holds ${amount(MOST_PRINTED)} lines, so the tree is cut at depth ${tree.level[size - 1]}: ${cut}.`,
    );
  }
  const lines = make("div");
  const nodes = tree.walk((node) => tree.first[node] < size).filter((node) => node < size);
  drawLines(lines, tree, nodes, (node) => hidden[node]);
  byId("printed").replaceChildren(
    make("h2", "Tree"),
    ...notes.map((note) => make("p.cut", note)),
    lines,
  );
}
