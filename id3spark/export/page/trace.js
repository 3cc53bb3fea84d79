// The form that follows a row to its leaf.

class Trace {
  constructor(trees, outline) {
    Object.assign(this, { trees, outline });
    this.fields = new Map(rankedFeatures().map((it) => [DATA.features.indexOf(it), field(it)]));
    const form = byId("row");
    byId("trace").hidden = !this.fields.size;
    form.append(...[...this.fields.values()].map(({ label }) => label));
    form.addEventListener("submit", (event) => event.preventDefault());
    form.addEventListener("reset", () => {
      this.clear();
      outline.select(0);
    });
    form.addEventListener("input", () => this.run());
    // A half-typed date fires no input event.
    form.addEventListener("keyup", ({ target }) => {
      if (target.validity.badInput !== target.matches("[aria-invalid=true]:not([list])"))
        this.run();
    });
    this.clear();
  }

  clear() {
    this.filled = false;
    this.mark([], new Set());
    this.say([make("span.muted", "Give a row's values. An empty field is missing.")]);
  }

  run() {
    const row = [];
    for (const [i, { read }] of this.fields) row[i] = read();
    this.filled = true;
    const unread = [...this.fields].filter(([i]) => row[i] === UNREADABLE);
    if (unread.length) {
      const needs = unread.map(([i, { wanted }]) => `${DATA.features[i].name} needs ${wanted}`);
      this.outline.select(0);
      this.mark(row, new Set());
      return this.say([make("span.problem", `No prediction: ${needs.join("; ")}.`)]);
    }
    const { tree } = this.outline;
    const node = tree.route(row);
    this.outline.select(node);
    this.mark(row, new Set([0, ...tree.path(node)].map((step) => tree.feature[step])));
    const given = [...this.fields].filter(([i]) => row[i] !== MISSING);
    const values = given.map(([i, { control }]) => `${DATA.features[i].name} = ${control.value}`);
    if (given.length < this.fields.size)
      values.push(`${given.length ? "the rest" : "everything"} missing`);
    this.say(answer(this.trees, tree, row), `Read as: ${values.join(" · ")}`);
  }

  mark(row, asked) {
    for (const [i, { label, control }] of this.fields) {
      label.classList.toggle("asked", asked.has(i));
      control.ariaInvalid = row[i] === UNREADABLE;
    }
  }

  say(parts, read = "") {
    byId("answer").replaceChildren(...parts);
    byId("read").textContent = read;
  }
}

function answer(trees, shown, row) {
  const { outputs, winner, text } = predict(trees, row);
  let who = trees.length > 1 ? "The forest" : DATA.forestSize > 1 ? "This tree" : "The tree";
  if (trees.some((tree) => tree.hidden?.[tree.route(row)])) who += ", cut to this report's depth,";
  return [
    `${who} predicts `,
    pill(text, winner),
    DATA.regression ? ". " : ` with probability ${percent(outputs[winner])}. `,
    DATA.decision.rule ? `${DATA.decision.rule} ` : "",
    make("span.muted", (trees.length > 1 ? `Tree ${shown.number}: ` : "") + ending(shown, row)),
  ];
}

function ending(tree, row) {
  const node = tree.route(row);
  if (tree.feature[node] < 0) return `The row ends in leaf ${node}.`;
  if (!tree.hasChildren(node)) return `The row goes on below node ${node}.`;
  const what = row[tree.feature[node]] === MISSING ? "a missing" : "this";
  const { name } = DATA.features[tree.feature[node]];
  return `The row stops at node ${node}, which has no branch for ${what} ${name}.`;
}
