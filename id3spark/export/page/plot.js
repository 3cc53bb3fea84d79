// A line plot in SVG.

const FRAME = { width: 326, height: 250, left: 52, right: 308, top: 10, bottom: 208 };

function svg(kind, attributes, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

// An axis with round ticks that spans these numbers. Ticks are at least `least` apart.
function axis(title, numbers, text = figure, least = 0) {
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  const rough = Math.max((high - low || Math.abs(high) || 1) / 5, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= rough * 0.999);
  const first = Math.floor(low / step + 1e-9);
  const length = Math.max(Math.ceil(high / step - 1e-9) - first, 1) + 1;
  const ticks = Array.from({ length }, (_, i) => (first + i) * step);
  return { title, text, ticks, share: (number) => (number - ticks[0]) / (ticks.at(-1) - ticks[0]) };
}

function shareAxis(title, numbers = [0, 1]) {
  return axis(title, numbers, (share) => `${figure(100 * share)}%`);
}

// Points are [x, y]; a dot's third item is its tooltip.
class Plot {
  constructor(x, y) {
    const { width, height, right, top, bottom } = FRAME;
    const left = Math.max(
      FRAME.left,
      26 + 6.5 * Math.max(...y.ticks.map((tick) => y.text(tick).length)),
    );
    this.x = (number) => left + (right - left) * x.share(number);
    this.y = (number) => bottom + (top - bottom) * y.share(number);
    const middle = { "text-anchor": "middle" };
    this.element = svg(
      "svg.plot",
      {
        viewBox: `0 0 ${width} ${height}`,
        role: "img",
        "aria-label": `${y.title} against ${x.title}`,
      },
      ...x.ticks.flatMap((tick) => [
        svg("path.grid", { d: `M${this.x(tick)} ${top}V${bottom}` }),
        svg("text", { x: this.x(tick), y: bottom + 16, ...middle }, x.text(tick)),
      ]),
      ...y.ticks.flatMap((tick) => [
        svg("path.grid", { d: `M${left} ${this.y(tick)}H${right}` }),
        svg("text", { x: left - 6, y: this.y(tick) + 4, "text-anchor": "end" }, y.text(tick)),
      ]),
      svg("text", { x: (left + right) / 2, y: height - 6, ...middle }, x.title),
      svg(
        "text",
        { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)`, ...middle },
        y.title,
      ),
    );
  }

  line(points, kind = "curve") {
    const places = points.map(([x, y]) => `${this.x(x).toFixed(1)},${this.y(y).toFixed(1)}`);
    this.element.append(svg(`polyline.${kind}`, { points: places.join(" ") }));
    return this;
  }

  dots(points, kind = "point", r = 3) {
    const dot = ([x, y, tip = ""]) =>
      svg(`circle.${kind}`, { cx: this.x(x), cy: this.y(y), r }, svg("title", {}, tip));
    this.element.append(...points.map(dot));
    return this;
  }

  // Ring one point, in place of the last one.
  mark(point) {
    this.element.querySelector(".marker")?.remove();
    return this.dots([point], "marker", 6);
  }
}
