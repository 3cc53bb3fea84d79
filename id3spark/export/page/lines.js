// A node as one line: its condition, its question or prediction, its rows and its class mix.

const MOST_INDENTS = 20;

// Fill `box` with lines. `hidden(node)` is the number of nodes that are cut off below a node.
function drawLines(box, tree, nodes, hidden = (node) => tree.hidden?.[node]) {
  const levels = nodes.map((node) => tree.level[node]);
  const deepest = Math.max(...levels);
  // Far down a deep tree, leave out the indentation that all these lines share.
  const shift = Math.max(Math.min(...levels, deepest - MOST_INDENTS), 0);
  const lines = nodes.map((node, i) =>
    styled(line(tree, node, hidden(node)), { level: levels[i] - shift }),
  );
  styled(box, { levels: Math.max(deepest - shift, Math.min(tree.depth, MOST_INDENTS), 1) });
  box.replaceChildren(...lines);
  return lines;
}

function line(tree, node, hidden) {
  const text = make("span.text", make("span.condition", shortened(tree.condition(node))), " ");
  if (tree.hasChildren(node) && !hidden)
    text.append(make("span.question", `→ ${question(tree, node)}`));
  else text.append(predictionPill(tree, node));
  if (hidden) text.append(" ", make("span.muted", `${counted(hidden, "node")} hidden`));
  const size = make(
    "span.size",
    make("span.rows", counted(tree.rows(node), "row")),
    mix(tree, node),
  );
  const element = make("div.line", make("span.stem"), make("span.toggle"), text, size);
  element.dataset.node = node;
  return element;
}

function question(tree, node) {
  return `${DATA.features[tree.feature[node]].name}?`;
}

function predictionPill(tree, node) {
  return pill(tree.prediction(node), tree.winners?.[node]);
}

function mix(tree, node) {
  if (DATA.regression) {
    const [low, high] = tree.range;
    return make("span.mix", segment((tree.outputs[node] - low) / (high - low || 1)));
  }
  const parts = tree.shares(node).map((share, c) => [share, DATA.colours[c]]);
  return make(
    "span.mix",
    ...parts.filter(([share]) => share > 0.004).map((part) => segment(...part)),
  );
}
