// The folding tree: which nodes are open, which one is selected, and the mouse and the keys.

const OPEN_AT_FIRST = 60; // nodes

class Outline {
  constructor(onSelect) {
    this.onSelect = onSelect;
    this.box = byId("outline");
    this.scroller = new Scroller((start, stop) => this.draw(this.nodes.slice(start, stop)));
    this.box.addEventListener("click", (event) => this.click(event));
    this.box.addEventListener("keydown", (event) => this.press(event));
  }

  show(tree) {
    this.tree = tree;
    const levels =
      tree.size > OPEN_AT_FIRST ? Math.max(tree.level[OPEN_AT_FIRST] - 1, 1) : Infinity;
    this.open = Uint8Array.from(tree.level, (level) => level < levels);
    this.nodes = null; // those that are not folded away, in reading order; null until laid out
    this.isMatch = () => false;
    this.select(0);
  }

  draw(nodes) {
    const { tree } = this;
    drawLines(byId("lines"), tree, nodes).forEach((line, i) => {
      const node = nodes[i];
      Object.assign(line, {
        role: "treeitem",
        id: `node-${node}`,
        ariaLevel: tree.level[node] + 1,
      });
      if (tree.hasChildren(node)) line.ariaExpanded = Boolean(this.open[node]);
    });
    this.mark();
  }

  mark() {
    for (const line of byId("lines").children) {
      const node = Number(line.dataset.node);
      line.ariaSelected = node === this.selected;
      line.classList.toggle("found", this.isMatch(node));
      line.classList.toggle("on-path", this.path.has(node));
    }
  }

  setOpen(node, open) {
    if (!this.tree.hasChildren(node) || this.open[node] === Number(open)) return;
    this.open[node] = open;
    this.nodes = null;
  }

  // Select a node, unfold the way to it, and bring it into sight.
  select(node) {
    this.selected = node;
    this.path = new Set(this.tree.path(node));
    for (const step of this.path) this.setOpen(this.tree.parent[step], true);
    if (this.nodes) this.mark();
    else {
      this.nodes = this.tree.walk((other) => this.open[other]);
      this.scroller.resize(this.nodes.length);
    }
    this.scroller.reveal(this.nodes.indexOf(node));
    this.box.setAttribute("aria-activedescendant", `node-${node}`);
    this.onSelect(this.tree, node);
  }

  foldAll(folded) {
    this.open.fill(!folded);
    this.open[0] = 1;
    this.nodes = null;
    this.select(folded ? 0 : this.selected);
  }

  click({ target }) {
    const line = target.closest(".line");
    if (!line) return;
    const node = Number(line.dataset.node);
    if (target.matches(".toggle") || node === this.selected) this.setOpen(node, !this.open[node]);
    this.select(node);
  }

  press(event) {
    const { selected, nodes, tree } = this;
    const place = nodes.indexOf(selected);
    const moved = (by) => nodes[Math.min(Math.max(place + by, 0), nodes.length - 1)];
    const unfolded = this.open[selected] && tree.hasChildren(selected);
    // The node to select, and whether the one selected now is then open.
    const [target, open = this.open[selected]] =
      {
        ArrowDown: [moved(1)],
        ArrowUp: [moved(-1)],
        PageDown: [moved(this.scroller.page)],
        PageUp: [moved(-this.scroller.page)],
        Home: [0],
        End: [nodes.at(-1)],
        ArrowRight: [unfolded ? tree.first[selected] : selected, true],
        ArrowLeft: [unfolded ? selected : Math.max(tree.parent[selected], 0), false],
        Enter: [selected, !unfolded],
        " ": [selected, !unfolded],
      }[event.key] ?? [];
    if (target === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.setOpen(selected, open);
    this.select(target);
  }
}
