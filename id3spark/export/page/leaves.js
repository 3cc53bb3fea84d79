// The leaves as a table that sorts by size, rate or lift and filters by the predicted class.

const FIRST_LEAVES = 16;
const MOST_SHOWN_LEAVES = 4096;
const MOST_PRINTED_LEAVES = 200;
const HAS_EVENT = DATA.decision.positive !== null;

class Leaves {
  constructor(onSelect) {
    [this.key, this.falling] = [DATA.regression || HAS_EVENT ? "rate" : "rows", true];
    const sources = Object.keys(DATA.trees[0].table.figures);
    byId("counted").append(...sources.map((name) => new Option(`On the ${name}`, name)));
    byId("counted").hidden = sources.length < 2;
    byId("predicted").hidden = DATA.regression;
    for (const id of ["counted", "predicted"])
      byId(id).addEventListener("change", () => this.sort());
    byId("more").addEventListener("click", () => {
      this.limit *= 4;
      this.draw();
    });
    byId("leaves-table").addEventListener("click", ({ target }) => {
      const { node, key } = target.closest("[data-node], [data-key]")?.dataset ?? {};
      if (node) onSelect(Number(node));
      if (key) this.sortBy(key);
    });
  }

  show(tree) {
    this.tree = tree;
    const chosen = byId("predicted").value;
    const classes = [...new Set(tree.table.node.map((node) => tree.winners?.[node]))];
    const option = (c) => new Option(`Predicts ${DATA.classes[c]}`, c, false, `${c}` === chosen);
    const options = classes.sort((a, b) => a - b).map(option);
    byId("predicted").replaceChildren(new Option("Every class", ""), ...options);
    this.sort();
  }

  sortBy(key) {
    [this.key, this.falling] = [key, key !== this.key || !this.falling];
    this.sort();
    byId("leaves").querySelector("[aria-sort] button").focus({ preventScroll: true });
  }

  sort() {
    const { winners, table } = this.tree;
    const wanted = byId("predicted").value;
    this.figures = table.figures[byId("counted").value];
    const { rows, [this.key]: by } = this.figures;
    const sign = this.falling ? -1 : 1;
    // A leaf that no row reached has no rate, and goes last.
    const compare = (a, b) => (by[a] === null) - (by[b] === null) || sign * (by[a] - by[b]);
    this.order = [...table.node.keys()]
      .filter((i) => !wanted || winners[table.node[i]] === Number(wanted))
      .sort((a, b) => compare(a, b) || rows[b] - rows[a]);
    this.limit = FIRST_LEAVES;
    this.draw();
    byId("leaves-table").scrollTop = 0;
  }

  draw(limit = this.limit) {
    const shown = this.order.slice(0, limit);
    const columns = leafColumns(this.tree, this.figures);
    const headings = columns.map(({ name, key }) => {
      const heading = make("th", key ? make("button", name) : name);
      if (key) Object.assign(heading.dataset, { key, name });
      if (key === this.key) heading.ariaSort = this.falling ? "descending" : "ascending";
      return heading;
    });
    const rows = shown.map((i) => columns.map(({ cell }) => make("td", ...cell(i))));
    const element = table("table.numbers", headings, rows);
    byId("leaves-table").replaceChildren(styled(element, { figures: columns.length - 2 }));
    byId("more").hidden = shown.length >= Math.min(this.order.length, MOST_SHOWN_LEAVES);
    byId("leaves-note").textContent = this.note(shown.length);
  }

  note(shown) {
    const { tree, order } = this;
    const stops = order.filter((i) => tree.hasChildren(tree.table.node[i])).length;
    const predicted = DATA.classes[byId("predicted").value];
    const parts = [
      shown < order.length ? `The first ${amount(shown)} of ` : "",
      counted(order.length - stops, "leaf", "leaves"),
      stops ? ` and ${counted(stops, "split")} where rows stop` : "",
      DATA.forestSize > 1 ? ` of tree ${tree.number}` : "",
      predicted ? `, predicting ${predicted}` : "",
    ];
    const event = DATA.classes[DATA.decision.positive] ?? "the predicted class";
    const [rate, is] = DATA.regression
      ? ["mean", ""]
      : ["rate", ` Rate is the share of ${event}, with its 95% interval.`];
    return `${parts.join("")}, on the ${byId("counted").value}.${is} Lift is the ${rate} over that of all rows.`;
  }
}

// Each column is {name, key, cell}. `key` names the figures that it sorts by.
function leafColumns(tree, { rows, rate, low, high, lift }) {
  const { node } = tree.table;
  const total = sum(rows);
  const text = DATA.regression ? (number) => tree.rounded(number) : percent;
  const interval = (i) =>
    make("small", low[i] === null ? "" : `${text(low[i])} – ${text(high[i])}`);
  const columns = [
    { name: "rule", cell: (i) => leafRule(tree, node[i]) },
    {
      name: "predicts",
      cell: (i) => [predictionPill(tree, node[i]), make("small", link(node[i]))],
    },
    {
      name: "rows",
      key: "rows",
      cell: (i) => [amount(rows[i]), make("small", percent(rows[i] / total))],
    },
    {
      name: DATA.regression ? "mean" : "rate",
      key: "rate",
      cell: (i) => (rate[i] === null ? ["–"] : [text(rate[i]), interval(i)]),
    },
    { name: "lift", key: "lift", cell: (i) => [lift[i]?.toFixed(2) ?? "–"] },
  ];
  if (!HAS_EVENT) return columns;
  let captured = 0; // by the rows so far, as cells are made from the top down
  const capture = (i) => [percent((captured += (lift[i] * rows[i]) / total))];
  return [...columns, { name: "events so far", cell: capture }];
}

function link(node) {
  const element = Object.assign(make("button", `#${node}`), { title: "Show in the tree" });
  element.dataset.node = node;
  return element;
}

function leafRule(tree, node) {
  const terms = tree.rule(node).map((condition) => make("span.term", shortened(condition)));
  const feature = DATA.features[tree.feature[node]];
  if (tree.hasChildren(node)) terms.push(make("i.term", `no branch takes its ${feature.name}`));
  return terms;
}
