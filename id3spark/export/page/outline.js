// The folding tree. Only the lines in sight exist in the page, so its size does not matter.

const LINE = 30; // pixels, as in the style sheet
const INDENT = 20;
const MOST_INDENTS = 14;
const MOST_PIXELS = 8e6; // browsers cap an element's height; beyond this, scrolling is scaled
const OPEN_AT_FIRST = 60; // nodes

class Outline {
  constructor(onSelect) {
    this.onSelect = onSelect;
    this.box = byId("outline");
    this.box.addEventListener("scroll", () => this.draw());
    this.box.addEventListener("click", (event) => this.click(event));
    this.box.addEventListener("keydown", (event) => this.press(event));
    window.addEventListener("resize", () => this.draw());
  }

  show(tree) {
    this.tree = tree;
    const levels = tree.size > OPEN_AT_FIRST ? Math.max(tree.level[OPEN_AT_FIRST] - 1, 1) : Infinity;
    this.open = Uint8Array.from(tree.level, (level) => level < levels);
    this.range = (tree.means ?? []).reduce(
      ([low, high], mean) => [Math.min(low, mean), Math.max(high, mean)],
      [Infinity, -Infinity],
    );
    this.matches = [];
    this.isMatch = () => false;
    this.select(0);
  }

  // The nodes in reading order, without those below a node that is not open.
  walk(isOpen) {
    const { first } = this.tree;
    const nodes = [];
    for (const stack = [0]; stack.length; ) {
      const node = stack.pop();
      nodes.push(node);
      if (!isOpen(node)) continue;
      for (let child = first[node + 1] - 1; child >= first[node]; child--) stack.push(child);
    }
    return nodes;
  }

  layOut() {
    this.lines = this.walk((node) => this.open[node]);
    byId("extent").style.height = `${Math.min(this.lines.length * LINE, MOST_PIXELS)}px`;
    this.draw();
  }

  // Pixels of lines per pixel of scrolling.
  get scale() {
    const [all, sight] = [this.lines.length * LINE, this.box.clientHeight];
    return all > MOST_PIXELS ? (all - sight) / (MOST_PIXELS - sight) : 1;
  }

  draw() {
    const top = this.box.scrollTop * this.scale;
    const start = Math.floor(top / LINE);
    const nodes = this.lines.slice(start, start + Math.ceil(this.box.clientHeight / LINE) + 1);
    const levels = nodes.map((node) => this.tree.level[node]);
    const shift = Math.max(Math.max(...levels) - MOST_INDENTS, 0);
    byId("lines").style.top = `${this.box.scrollTop - (top % LINE)}px`;
    byId("lines").replaceChildren(...nodes.map((node) => this.line(node, shift)));
  }

  line(node, shift) {
    const { tree } = this;
    const stem = make("span.stem");
    stem.style.width = `${Math.max(tree.level[node] - shift, 0) * INDENT}px`;
    const line = make("div.line", stem, make("span.toggle"));
    const text = tree.condition(node);
    line.append(Object.assign(make("span.condition", text), { title: text }));
    if (tree.hasChildren(node)) {
      line.ariaExpanded = Boolean(this.open[node]);
      line.append(make("span.muted", `→ ${DATA.features[tree.feature[node]].name}?`));
    } else line.append(pill(tree.prediction(node), tree.winners?.[node]));
    if (tree.hidden?.[node]) line.append(make("span.muted", `${amount(tree.hidden[node])} hidden`));
    line.append(make("span.rows", counted(tree.rows(node), "row")), this.mix(node));
    line.classList.toggle("found", this.isMatch(node));
    line.classList.toggle("on-path", this.path.has(node));
    line.dataset.node = node;
    const aria = { ariaLevel: tree.level[node] + 1, ariaSelected: node === this.selected };
    return Object.assign(line, { role: "treeitem", id: `node-${node}`, ...aria });
  }

  mix(node) {
    if (DATA.regression) {
      const [low, high] = this.range;
      return make("span.mix", segment((this.tree.means[node] - low) / (high - low || 1)));
    }
    const rows = this.tree.rows(node);
    const parts = this.tree.countsOf(node).map((count, c) => [count / rows, DATA.colours[c]]);
    return make("span.mix", ...parts.filter(([share]) => share > 0.004).map((p) => segment(...p)));
  }

  // Select a node, unfold the way to it, and bring it into sight.
  select(node) {
    this.selected = node;
    this.path = new Set(this.tree.path(node));
    for (const step of this.path) this.open[this.tree.parent[step]] = 1;
    this.layOut();
    const [place, sight] = [this.lines.indexOf(node) * LINE, this.box.clientHeight];
    const top = this.box.scrollTop * this.scale;
    if (place < top || place + LINE > top + sight) {
      this.box.scrollTop = (place - sight / 2) / this.scale;
      this.draw();
    }
    this.box.setAttribute("aria-activedescendant", `node-${node}`);
    this.onSelect(this.tree, node);
  }

  foldAll(folded) {
    this.open.fill(!folded);
    this.open[0] = 1;
    this.select(folded ? 0 : this.selected);
  }

  click({ target }) {
    const line = target.closest(".line");
    if (!line) return;
    const node = Number(line.dataset.node);
    if (target.matches(".toggle") || node === this.selected) this.open[node] ^= 1;
    this.select(node);
  }

  press(event) {
    const { selected, lines, tree } = this;
    const place = lines.indexOf(selected);
    const unfolded = this.open[selected] && tree.hasChildren(selected);
    const target = {
      ArrowDown: lines[place + 1] ?? selected,
      ArrowUp: lines[place - 1] ?? selected,
      ArrowRight: unfolded ? tree.first[selected] : selected,
      ArrowLeft: unfolded ? selected : Math.max(tree.parent[selected], 0),
      Home: 0,
      End: lines.at(-1),
    }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    if (event.key === "ArrowRight") this.open[selected] = 1;
    if (event.key === "ArrowLeft") this.open[selected] = 0;
    this.select(target);
  }

  search(typed) {
    const { tree } = this;
    const query = typed.trim().toLowerCase();
    const has = (text) => text.toLowerCase().includes(query);
    const conditions = tree.conditions.map(([text]) => has(text));
    this.isMatch = (node) =>
      conditions[tree.branch[node]] || (!tree.hasChildren(node) && has(tree.prediction(node)));
    if (/^#\d+$/.test(query)) this.isMatch = (node) => node === Number(query.slice(1));
    if (!query) this.isMatch = () => false;
    this.matches = this.walk(() => true).filter(this.isMatch);
    this.match = 0;
    byId("matches").textContent = query ? "No match" : "";
    this.draw();
    this.step(0);
  }

  step(by) {
    const { length } = this.matches;
    if (!length) return;
    this.match = (this.match + by + length) % length;
    byId("matches").textContent = `${amount(this.match + 1)} of ${amount(length)}`;
    this.select(this.matches[this.match]);
  }
}
