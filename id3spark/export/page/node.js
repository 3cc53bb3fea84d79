// The panel of the selected node: its rule, its distribution and the features that competed.

const MOST_CLASSES = 30;
const GAINS = { gini: "fall in Gini", variance: "fall in variance" };

function showNode(tree, node) {
  const leaf = tree.feature[node] < 0;
  const rows = tree.rows(node);
  const steps = node ? tree.path(node).map((step) => tree.condition(step)) : ["All rows"];
  byId("node").replaceChildren(
    make("p.eyebrow", `${leaf ? "Leaf" : "Node"} ${node} · depth ${tree.level[node]}`),
    make("h2", "Predicts ", pill(tree.prediction(node), tree.winners?.[node])),
    make("p.muted", `${counted(rows, "row")}, ${percent(rows / tree.rows(0))} of all`),
    make("h3", "Rule"),
    Object.assign(make("ol", ...steps.map((step) => make("li", step))), { id: "rule" }),
    ...(DATA.regression ? [] : [make("h3", "Distribution"), distribution(tree, node)]),
    ...(leaf ? [] : competitors(tree, node)),
  );
}

function distribution(tree, node) {
  const rows = tree.rows(node);
  const items = tree.countsOf(node).map((count, c) => ({
    name: DATA.classes[c],
    share: count / rows,
    text: `${amount(count)} · ${percent(count / rows)}`,
    colour: DATA.colours[c],
  }));
  const present = items.filter(({ share }) => share).sort((a, b) => b.share - a.share);
  return bars(present.slice(0, MOST_CLASSES));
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
