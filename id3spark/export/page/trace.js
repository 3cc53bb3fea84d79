// The form that follows a typed row to its leaf.

const MOST_SUGGESTIONS = 1000;
const HINTS = { date: "YYYY-MM-DD", timestamp: "YYYY-MM-DD hh:mm" };

function setUpTrace(trees, outline) {
  const fields = new Map();
  for (const feature of rankedFeatures()) fields.set(DATA.features.indexOf(feature), field(feature));
  byId("trace").hidden = !fields.size;
  byId("row").append(...fields.values());
  byId("row").addEventListener("submit", (event) => event.preventDefault());
  byId("row").addEventListener("input", () => trace(trees, outline, fields));
  byId("answer").append(make("span.muted", "Type a row's values. An empty field is missing."));
}

function field(feature) {
  const input = Object.assign(make("input"), { placeholder: "missing", title: feature.type });
  input.dataset.feature = feature.name;
  if (feature.type in HINTS) input.placeholder = HINTS[feature.type];
  const label = make("label", make("span", feature.name), input);
  if (feature.words.length) {
    const options = feature.words.slice(0, MOST_SUGGESTIONS).map((word) => new Option("", word));
    const id = `values-${DATA.features.indexOf(feature)}`;
    label.append(Object.assign(make("datalist", ...options), { id }));
    input.setAttribute("list", id);
  }
  return label;
}

function trace(trees, outline, fields) {
  const row = [];
  for (const [i, label] of fields) row[i] = readValue(DATA.features[i], label.control.value);
  const { tree } = outline;
  const node = tree.route(row);
  outline.select(node);
  const asked = new Set([0, ...tree.path(node)].map((step) => tree.feature[step]));
  for (const [i, label] of fields) label.classList.toggle("asked", asked.has(i));

  const { outputs, winner, text } = predict(trees, row);
  const cut = trees.some((other) => other.hidden?.[other.route(row)]);
  let who = trees.length > 1 ? "The forest" : DATA.forestSize > 1 ? "This tree" : "The tree";
  if (cut) who += ", cut to this report's depth,";
  byId("answer").replaceChildren(
    `${who} predicts `,
    pill(text, winner),
    DATA.regression ? ". " : ` with probability ${percent(outputs[winner])}. `,
    make("span.muted", (trees.length > 1 ? `Tree ${tree.number}: ` : "") + ending(tree, node, row)),
  );
}

function ending(tree, node, row) {
  if (tree.feature[node] < 0) return `The row ends in leaf ${node}.`;
  if (!tree.hasChildren(node)) return `The row goes on below node ${node}.`;
  const what = row[tree.feature[node]] === MISSING ? "a missing" : "this";
  const { name } = DATA.features[tree.feature[node]];
  return `The row stops at node ${node}, which has no branch for ${what} ${name}.`;
}
