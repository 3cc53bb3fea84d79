// The panel of the selected node: its classes, its rule and the features that competed.

const FIRST_CLASSES = 6;
const GAINS = { gini: "fall in Gini", variance: "fall in variance" };

function showNode(tree, node) {
  const leaf = tree.feature[node] < 0;
  const rows = tree.rows(node);
  byId("node").replaceChildren(
    make("p.eyebrow", `${leaf ? "Leaf" : "Node"} ${node} · depth ${tree.level[node]}`),
    make("h2", "Predicts ", predictionPill(tree, node)),
    make("p.muted", `${counted(rows, "row")}, ${percent(rows / tree.rows(0))} of all`),
    ...(DATA.regression ? ownMean(tree, node) : [distribution(tree, node)]),
    make("p.why", `${DATA.explanation} ${DATA.decision.rule}`.trim()),
    make("h3", "Rule"),
    make("ol#rule", ...tree.rule(node).map((condition) => make("li", condition))),
    ...(leaf ? [] : competitors(tree, node)),
  );
  placePanel();
}

// The panel never scrolls by itself. It follows the reader down the page while it fits the window.
function placePanel() {
  byId("node").classList.toggle("follows", byId("node").offsetHeight < innerHeight - 24);
}

function ownMean(tree, node) {
  return tree.means ? [make("p.muted", `Their mean is ${tree.rounded(tree.means[node])}.`)] : [];
}

// The `most` largest classes, the predicted one, and a line for the others that opens them.
function distribution(tree, node, most = FIRST_CLASSES) {
  const [counts, shares, outputs] = [tree.countsOf(node), tree.shares(node), tree.outputsOf(node)];
  const winner = tree.winners[node];
  const present = [...counts.keys()].filter(
    (c) => counts[c] || c === winner || outputs[c] >= 0.005,
  );
  const ranked = present.sort((a, b) => counts[b] - counts[a]);
  const isShown = (c, rank) => rank < most || c === winner || ranked.length === most + 1;
  const figures = (classes) => {
    const total = (numbers) => sum(classes.map((c) => numbers[c]));
    return [
      amount(total(counts)),
      percent(total(shares)),
      ...(tree.outputs ? [percent(total(outputs))] : []),
    ];
  };
  const name = (c) =>
    make("td", DATA.classes[c], make("div.track", segment(shares[c], DATA.colours[c])));
  const rows = ranked.filter(isShown).map((c) => [name(c), ...figures([c])]);
  const others = ranked.filter((c, rank) => !isShown(c, rank));
  if (others.length) {
    const more = make("button", counted(others.length, "other"));
    more.addEventListener("click", () => {
      byId("classes").replaceWith(distribution(tree, node, Infinity));
      placePanel();
    });
    rows.push([more, ...figures(others)]);
  }
  const headings = ["class", "rows", "share", ...(tree.outputs ? ["probability"] : [])];
  return table("table#classes.numbers", headings, rows);
}

function competitors(tree, node) {
  const candidates = tree.candidates(node);
  const most = Math.max(...candidates.map(([, gain]) => gain)) || 1;
  const items = candidates.map(([feature, gain], rank) => ({
    name: DATA.features[feature].name,
    share: gain / most,
    text: figure(gain),
    colour: rank ? "var(--muted)" : null,
  }));
  const { criterion } = DATA.settings;
  const order = criterion === "gain-ratio" ? ", ranked by gain ratio" : "";
  const heading = `${tree.ranks ? "Competing features" : "Split"}: ${GAINS[criterion] ?? "gain in bits"}`;
  return [make("h3", heading + order), Object.assign(bars(items), { id: "rivals" })];
}
