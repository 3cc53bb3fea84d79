// Small pieces of the page. Text only ever enters it as text nodes.

const byId = (id) => document.getElementById(id);
const counted = (n, one, many = `${one}s`) => `${amount(n)} ${n === 1 ? one : many}`;
const amount = (n) => figure(n, 4);

// So many significant digits, but every digit before the point.
function figure(number, digits = 4) {
  const size = Math.abs(number);
  if (size >= 1e15 || (size && size < 1e-6)) return String(Number(number.toPrecision(digits)));
  if (size >= 10 ** digits) number = Math.round(number);
  else number = Number(number.toPrecision(digits));
  return String(number).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

// One decimal, or two significant digits for a rare event.
function percent(share) {
  return `${share > 0 && share < 0.01 ? figure(100 * share, 2) : (100 * share).toFixed(1)}%`;
}

// `make("span.muted", "text")`, or `make("table#confusion", ...rows)`
function make(kind, ...children) {
  const [name, ...classes] = kind.split(".");
  const [tag, id] = name.split("#");
  const element = document.createElement(tag);
  if (id) element.id = id;
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

// Sets the style sheet's variables: `styled(element, { colour: "red" })` sets --colour.
function styled(element, variables) {
  for (const [name, value] of Object.entries(variables))
    element.style.setProperty(`--${name}`, value);
  return element;
}

// A condition whose middle can be hidden, if it has a set of well over twice `kept` characters.
function shortened(text, kept = 120) {
  const [start, end] = [text.indexOf(", ", kept), text.lastIndexOf(", ")];
  if (start < 0 || end - start < kept) return text;
  const middle = make("span.middle", make("span", text.slice(start + 2, end)));
  return make("span", text.slice(0, start + 2), middle, text.slice(end));
}

// A name that may wrap after an underscore, a dot or a slash.
function breakable(name) {
  return name.split(/(?<=[_./])/).flatMap((part) => [part, make("wbr")]);
}

function segment(share, colour = null) {
  return styled(make("i"), { share, colour });
}

function pill(text, winner = 0) {
  return styled(make("span.pill", text), { colour: DATA.colours[winner] });
}

// Each item is {name, share, text, colour}.
function bars(items) {
  const cells = items.flatMap(({ name, share, text, colour }) => [
    make("span", ...breakable(name)),
    make("div.track", segment(share, colour)),
    make("span.muted", text),
  ]);
  return make("div.bars", ...cells);
}

// A cell is its content, or a whole `td` or `th`.
function table(kind, headings, rows) {
  const cell = (tag) => (it) => (it instanceof HTMLTableCellElement ? it : make(tag, it));
  return make(
    kind,
    make("thead", make("tr", ...headings.map(cell("th")))),
    make("tbody", ...rows.map((row) => make("tr", ...row.map(cell("td"))))),
  );
}

// `items` are [name, value].
function tiles(items) {
  return items.map(([name, value]) => make("div", make("dt", name), make("dd", value)));
}

function card(kind, title, ...content) {
  return make(`${kind}.card`, make("h2", title), ...content);
}
