// What the page says of the whole model: figures, importance, columns and settings.

const MOST_IN_LEGEND = 30; // classes

function rankedFeatures() {
  const used = DATA.features.filter((feature) => feature.importance !== null);
  return used.sort((a, b) => b.importance - a.importance);
}

function showHeader(trees) {
  let kind = DATA.regression ? "Regression tree" : "Decision tree";
  if (DATA.forestSize > 1) {
    kind = trees.length > 1 ? "Random forest" : `Tree ${trees[0].number} of a random forest`;
  }
  byId("kind").textContent = kind;
  byId("label").textContent = DATA.label;
  byId("facts").append(...DATA.facts.map((fact) => make("p", fact)));
  byId("notes").append(...DATA.notes.map((note) => make("li", note)));
  byId("version").textContent = `id3spark ${DATA.version}`;
  const leading = Object.values(DATA.evaluation?.scores ?? {}).filter((score) => score.leading);
  const figures = [
    ...(trees.length > 1 ? [["Trees", amount(trees.length)]] : []),
    ["Leaves", amount(sum(trees.map((tree) => tree.leaves)))],
    ["Depth", amount(Math.max(...trees.map((tree) => tree.depth)))],
    ["Features used", `${amount(rankedFeatures().length)} of ${amount(DATA.features.length)}`],
    ...leading.map(({ name, ours }, i) => [i ? name : `${name}, ${DATA.evaluation.method}`, ours]),
  ];
  byId("figures").append(...tiles(figures));
}

function showLegend(tree) {
  const classes = DATA.classes.slice(0, MOST_IN_LEGEND);
  const keys = classes.map((name, c) => [styled(make("i.dot"), { colour: DATA.colours[c] }), name]);
  if (CLASSES > MOST_IN_LEGEND) keys.push([`and ${amount(CLASSES - MOST_IN_LEGEND)} more`]);
  if (DATA.regression)
    keys.push(["Bars show each node's prediction, from the least to the greatest."]);
  if (tree.note) keys.push([make("b", tree.note)]);
  byId("legend").replaceChildren(...keys.map((key) => make("span", ...key)));
}

function modelCards() {
  return [...importance(), columns(), settings()];
}

function importance() {
  const features = rankedFeatures();
  if (!features.length) return [];
  const most = features[0].importance || 1;
  const item = ({ name, importance }) => ({
    name,
    share: importance / most,
    text: percent(importance),
  });
  return [card("section", "Importance", make("div.scrolls", bars(features.map(item))))];
}

function columns() {
  const rows = DATA.features.map(({ name, kind, type, distinct, missing }) => [
    name,
    kind === "numeric" ? kind : counted(distinct, "category", "categories"),
    type,
    missing ? percent(missing) : "none",
  ]);
  const leftOut = DATA.leftOut.map(([name, reason]) => [
    name,
    Object.assign(make("td", `left out: ${reason}`), { colSpan: 3 }),
  ]);
  const content = table(
    "table#columns",
    ["column", "kind", "type", "missing"],
    [...rows, ...leftOut],
  );
  return card("section", "Columns", make("div.scrolls", content));
}

function settings() {
  const rows = Object.entries(DATA.settings);
  return card(
    "section",
    "Settings",
    make("div.scrolls", table("table#settings", ["setting", "value"], rows)),
  );
}
