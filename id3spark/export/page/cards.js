// What the page says of the whole model: figures, importance, scores, columns and settings.

const MOST_IN_MATRIX = 40; // classes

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
  byId("facts").textContent = DATA.facts[0];
  byId("version").textContent = `id3spark ${DATA.version}`;
  const figures = [
    ...(trees.length > 1 ? [["Trees", amount(trees.length)]] : []),
    ["Leaves", amount(trees.reduce((sum, tree) => sum + tree.leaves, 0))],
    ["Depth", amount(Math.max(...trees.map((tree) => tree.depth)))],
    ["Features used", `${rankedFeatures().length} of ${DATA.features.length}`],
    ...scores().slice(0, 1).map(([name, value]) => [`${name}, ${DATA.evaluation.method}`, value]),
  ];
  const tiles = figures.map(([name, value]) => make("div", make("dt", name), make("dd", value)));
  byId("figures").append(...tiles);
}

function showLegend(tree) {
  const classes = DATA.classes.slice(0, MOST_CLASSES);
  const keys = classes.map((name, c) => [coloured(make("i.dot"), DATA.colours[c]), name]);
  if (DATA.regression) keys.push(["Bars show each node's mean, from the least to the greatest."]);
  if (tree.note) keys.push([make("b", tree.note)]);
  byId("legend").replaceChildren(...keys.map((key) => make("span", ...key)));
}

function scores() {
  const names = { accuracy: "Accuracy", rmse: "RMSE", mae: "MAE", r2: "R²", auc: "AUC" };
  return Object.entries({ ...names, log_loss: "Log loss" })
    .filter(([key]) => DATA.evaluation?.[key] != null)
    .map(([key, name]) => [name, (key === "accuracy" ? percent : figure)(DATA.evaluation[key])]);
}

function showCards() {
  const cards = { Importance: importance(), Evaluation: evaluation() };
  Object.assign(cards, { Columns: [columns()], Settings: [settings()] });
  for (const [title, content] of Object.entries(cards)) {
    if (content) byId("cards").append(make("section.card", make("h2", title), ...content));
  }
}

function importance() {
  const features = rankedFeatures();
  if (!features.length) return null;
  const most = features[0].importance || 1;
  const item = ({ name, importance }) => ({ name, share: importance / most, text: percent(importance) });
  return [bars(features.map(item))];
}

function evaluation() {
  if (!DATA.evaluation) return null;
  const { rows, method, confusion, unknown_labels: unknown } = DATA.evaluation;
  const said = scores().map((pair) => pair.join(" "));
  if (unknown) said.push(`${counted(unknown, "row")} with a label that training never saw`);
  const whole = DATA.forestSize > 1 ? ", for the whole forest" : "";
  const content = [make("p", said.join(" · ")), make("p.muted", `${counted(rows, "row")}, ${method}${whole}`)];
  return confusion ? [...content, matrix(confusion)] : content;
}

function matrix(confusion) {
  const totals = confusion.map((row) => row.reduce((sum, count) => sum + count));
  const largest = [...totals.keys()].sort((a, b) => totals[b] - totals[a]).slice(0, MOST_IN_MATRIX);
  const classes = largest.sort((a, b) => a - b);
  const cell = (actual, predicted) => {
    const count = confusion[actual][predicted];
    const element = make(count ? "td" : "td.muted", amount(count));
    const colour = actual === predicted ? "63 166 121" : "217 88 106";
    if (count) element.style.background = `rgb(${colour} / ${0.08 + (0.4 * count) / totals[actual]})`;
    return element;
  };
  const rows = classes.map((actual) => [
    make("th", DATA.classes[actual]),
    ...classes.map((predicted) => cell(actual, predicted)),
    totals[actual] ? percent(confusion[actual][actual] / totals[actual]) : "",
  ]);
  const some = classes.length < totals.length ? ` (the ${classes.length} largest classes)` : "";
  const headings = [`actual ↓  predicted →${some}`, ...classes.map((c) => DATA.classes[c]), "recall"];
  return Object.assign(table(headings, rows), { id: "confusion" });
}

function columns() {
  const rows = DATA.features.map(({ name, kind, type, distinct, missing }) => [
    name,
    kind === "numeric" ? kind : `${kind}, ${counted(distinct, "value")}`,
    type,
    missing ? percent(missing) : "none",
  ]);
  const leftOut = DATA.leftOut.map(([name, reason]) => [name, `left out: ${reason}`, "", ""]);
  return table(["column", "kind", "type", "missing"], [...rows, ...leftOut]);
}

function settings() {
  const text = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
  const rows = Object.entries(DATA.settings).map(([name, value]) => [name, text(value)]);
  return table(["setting", "value"], rows);
}
