// A small tree as boxes and lines. It grows from the top, or from the left where it is too wide.
// The style sheet lays it out from each node's level and its place across the tree.

const MOST_DRAWN_LEAVES = 25;
const MOST_DRAWN_LEVELS = 11;
const BOX = { least: 124, most: 200 }; // pixels across a box and its gap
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
    const nodes = tree.conditions.answer ? tree.walk() : [];
    const spans = new Int32Array(nodes.length); // the leaves at or below each node
    for (let node = nodes.length - 1; node >= 0; node--) {
      spans[node] ||= 1;
      if (node) spans[tree.parent[node]] += spans[node];
    }
    this.levels = tree.level.at(-1) + 1;
    const small = spans[0] > 1 && spans[0] <= MOST_DRAWN_LEAVES && this.levels <= MOST_DRAWN_LEVELS;
    byId("picture").hidden = !small;
    if (!small) return this.box.replaceChildren();

    const places = packed(tree);
    this.across = Math.max(...places) + 1;
    let before = 0; // leaves
    const cells = nodes.map((node) => {
      const fromTop = { place: places[node], above: places[tree.parent[node]] ?? 0 };
      const fromLeft = { start: before + 1, span: spans[node] };
      before += !tree.hasChildren(node);
      return styled(drawnNode(tree, node), {
        level: tree.level[node] + 1,
        ...fromTop,
        ...fromLeft,
      });
    });
    this.box.replaceChildren(...cells);
    this.fit();
    // A drawing that scrolls starts with its root in the middle.
    const [root, frame] = [cells[0], byId("picture")].map((part) => part.getBoundingClientRect());
    byId("picture").scrollLeft += (root.left + root.right - frame.left - frame.right) / 2;
  }

  // A screen scrolls what is too wide to read whole. `paper` is the {width, height} to shrink to.
  fit(paper = null) {
    if (byId("picture").hidden) return;
    const { box, across, levels } = this;
    const width = paper?.width ?? box.parentNode.clientWidth - 20;
    const sideways = across * BOX.least * LEAST_ZOOM > width && levels < across;
    const boxes = sideways ? levels : across;
    const fitting = Math.min(width / (boxes * BOX.least), 1);
    const unit = Math.min(Math.max(width / boxes, BOX.least), BOX.most);
    box.classList.toggle("sideways", sideways);
    styled(box, { boxes, unit: `${Math.floor(unit)}px` }).style.zoom = 1;
    const lower = paper ? Math.max(paper.height / box.offsetHeight, LEAST_ZOOM) : 1;
    box.style.zoom = paper ? Math.min(fitting, lower) : Math.max(fitting, LEAST_ZOOM);
  }

  select(tree, node) {
    const path = new Set([0, ...tree.path(node)]);
    for (const box of this.box.querySelectorAll(".box")) {
      box.classList.toggle("on-path", path.has(Number(box.dataset.node)));
      box.ariaCurrent = Number(box.dataset.node) === node;
    }
  }
}

// Each node's distance from the left edge, in boxes. Siblings' subtrees are pushed together until
// they touch at some level, and a parent stands midway between its first and last child.
function packed(tree) {
  const offsets = new Float64Array(tree.size); // from the parent
  const shapes = []; // by node: its subtree's [leftmost, rightmost] place at each level, from its own
  for (let node = tree.size - 1; node >= 0; node--) {
    const [first, stop] = [tree.first[node], tree.first[node + 1]];
    const shape = [];
    for (let child = first; child < stop; child++) {
      const clearances = shapes[child].map(
        ([left], level) => (shape[level]?.[1] ?? -Infinity) + 1 - left,
      );
      const offset = (offsets[child] = Math.max(0, ...clearances));
      shapes[child].forEach(([left, right], level) => {
        shape[level] = [shape[level]?.[0] ?? left + offset, right + offset];
      });
    }
    const middle = offsets[stop - 1] / 2;
    for (let child = first; child < stop; child++) offsets[child] -= middle;
    shapes[node] = [[0, 0], ...shape.map((ends) => ends.map((end) => end - middle))];
  }
  const places = [-Math.min(...shapes[0].flat())];
  for (let node = 1; node < tree.size; node++)
    places[node] = places[tree.parent[node]] + offsets[node];
  return places;
}

function drawnNode(tree, node) {
  const splits = tree.hasChildren(node);
  const box = make(
    "button.box",
    make("span.answer", node ? shortened(tree.conditions.answer[tree.branch[node]], 16) : ""),
    splits ? make("b", ...breakable(question(tree, node))) : predictionPill(tree, node),
    mix(tree, node),
    make("span.rows", counted(tree.rows(node), "row")),
  );
  if (tree.hidden?.[node])
    box.append(make("span.rows", `${counted(tree.hidden[node], "node")} hidden`));
  Object.assign(box, { title: tree.condition(node) }).dataset.node = node;
  const cell = make("div.cell", node ? make("i.joint") : "", box);
  const parent = tree.parent[node];
  cell.classList.toggle("branch", node > 0);
  cell.classList.toggle("splits", splits);
  cell.classList.toggle("eldest", node === tree.first[parent]);
  cell.classList.toggle("youngest", node + 1 === tree.first[parent + 1]);
  return cell;
}
