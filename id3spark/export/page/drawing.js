// A small tree as boxes and lines. A grid lays it out: a node spans its leaves, at its depth.

const MOST_DRAWN_LEAVES = 24;
const MOST_DRAWN_LEVELS = 9;
const LEAST_ZOOM = 0.75; // that is easy to read

class Drawing {
  constructor(onSelect) {
    this.box = byId("drawing");
    this.box.addEventListener("click", ({ target }) => {
      const box = target.closest(".box");
      if (box) onSelect(Number(box.dataset.node));
    });
    window.addEventListener("resize", () => this.fit());
  }

  show(tree) {
    const nodes = tree.size < 2 * MOST_DRAWN_LEAVES ? tree.walk() : [];
    const spans = new Int32Array(nodes.length);
    for (let node = nodes.length - 1; node >= 0; node--) {
      spans[node] ||= 1;
      if (node) spans[tree.parent[node]] += spans[node];
    }
    const [leaves, levels] = [spans[0], tree.level.at(-1) + 1];
    const small = leaves > 1 && leaves <= MOST_DRAWN_LEAVES && levels <= MOST_DRAWN_LEVELS;
    byId("picture").hidden = !small;
    let before = 0; // leaves
    const cells = (small ? nodes : []).map((node) => {
      const place = { level: tree.level[node] + 1, start: before + 1, span: spans[node] };
      before += !tree.hasChildren(node);
      return styled(drawnNode(tree, node), place);
    });
    styled(this.box, { leaves, levels }).replaceChildren(...cells);
    this.fit();
  }

  // Grow from the top if that fits the width, else from the left if that is narrower; then shrink.
  // A screen scrolls what is still too wide. `paper` is the {width, height} to fit at any cost.
  fit(paper = null) {
    const { style, classList, parentNode } = this.box;
    const width = paper?.width ?? parentNode.clientWidth - 20;
    const needs = (sideways) => {
      classList.toggle("sideways", sideways);
      return this.box.offsetWidth;
    };
    Object.assign(style, { width: "min-content", zoom: 1 });
    const [across, down] = [needs(true), needs(false)];
    const zoom = Math.min(width / needs(down * LEAST_ZOOM > width && across < down), 1);
    style.width = `${width / zoom}px`;
    const lower = paper ? Math.max(paper.height / this.box.offsetHeight, 0.55) : 1;
    Object.assign(style, { width: "", zoom: paper ? Math.min(zoom, lower) : Math.max(zoom, LEAST_ZOOM) });
  }

  select(tree, node) {
    const path = new Set([0, ...tree.path(node)]);
    for (const box of this.box.querySelectorAll(".box")) {
      box.classList.toggle("on-path", path.has(Number(box.dataset.node)));
      box.ariaCurrent = Number(box.dataset.node) === node;
    }
  }
}

function drawnNode(tree, node) {
  const splits = tree.hasChildren(node);
  const box = make(
    "button.box",
    make("span.answer", node ? shortened(tree.conditions[tree.branch[node]].answer) : ""),
    splits ? make("b", question(tree, node)) : predictionPill(tree, node),
    mix(tree, node),
    make("span.rows", counted(tree.rows(node), "row")),
  );
  if (tree.hidden?.[node]) box.append(make("span.rows", `${counted(tree.hidden[node], "node")} hidden`));
  Object.assign(box, { title: tree.condition(node) }).dataset.node = node;
  const cell = make("div.cell", node ? make("i.joint") : "", box);
  const parent = tree.parent[node];
  cell.classList.toggle("branch", node > 0);
  cell.classList.toggle("splits", splits);
  cell.classList.toggle("eldest", node === tree.first[parent]);
  cell.classList.toggle("youngest", node + 1 === tree.first[parent + 1]);
  return cell;
}
