// Small pieces of the page. Text only ever enters it as text nodes.

const byId = (id) => document.getElementById(id);
const amount = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 1000 ? 3 : 0 });
const counted = (n, word) => `${amount(n)} ${word}${n === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const figure = (number) => String(Number(number.toPrecision(4)));

// `make("span.muted", "text")`
function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

function coloured(element, colour) {
  if (colour) element.style.setProperty("--colour", colour);
  return element;
}

function segment(share, colour) {
  const element = coloured(make("i"), colour);
  element.style.width = `${100 * share}%`;
  return element;
}

function pill(text, winner) {
  return coloured(make("span.pill", text), DATA.colours[winner ?? 0]);
}

// Each item is {name, share, text, colour}.
function bars(items) {
  const cells = items.flatMap(({ name, share, text, colour }) => [
    Object.assign(make("span", name), { title: name }),
    make("div.track", segment(share, colour)),
    make("span.muted", text),
  ]);
  return make("div.bars", ...cells);
}

function table(headings, rows) {
  const cell = (content) => (content instanceof Node ? content : make("td", content));
  return make(
    "table",
    make("tr", ...headings.map((heading) => make("th", heading))),
    ...rows.map((row) => make("tr", ...row.map(cell))),
  );
}
