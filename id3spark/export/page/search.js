// Finding nodes by their conditions, their predictions or their numbers.

const MOST_COMPLETIONS = 20; // values that the start of one may stand for
const SIGNS = { "≤": "<=", "≥": ">=", "≠": "!=", "==": "=" };

class Search {
  constructor(outline) {
    this.outline = outline;
    this.matches = [];
    this.box = byId("search");
    this.box.addEventListener("input", () => this.run());
    this.box.addEventListener("keydown", ({ key, shiftKey }) => {
      if (key === "Enter") this.step(shiftKey ? -1 : 1);
    });
    byId("previous").addEventListener("click", () => this.step(-1));
    byId("next").addEventListener("click", () => this.step(1));
  }

  run() {
    const { outline } = this;
    const query = this.box.value.trim();
    outline.isMatch = query ? matcher(outline.tree, query) : () => false;
    this.matches = query ? outline.tree.walk().filter(outline.isMatch) : [];
    this.place = 0;
    byId("matches").textContent = query ? "No match" : "";
    if (this.matches.length) this.step(0);
    else outline.select(outline.selected);
  }

  step(by) {
    const { length } = this.matches;
    if (!length) return;
    this.place = (this.place + by + length) % length;
    byId("matches").textContent = `${amount(this.place + 1)} of ${amount(length)}`;
    this.outline.select(this.matches[this.place]);
  }
}

// Whether a node matches. `a & b` matches where a path has met both, unless one line holds it all.
function matcher(tree, query) {
  if (/^#\d+$/.test(query)) return (node) => node === Number(query.slice(1));
  const whole = termMatcher(tree, query);
  const terms = query.split(" & ");
  if (terms.length === 1) return whole;
  const complete = new Uint8Array(tree.size).fill(1);
  for (const matches of terms.map((term) => termMatcher(tree, term))) {
    const met = new Uint8Array(tree.size);
    for (let node = 0; node < tree.size; node++) {
      met[node] = met[tree.parent[node]] || matches(node);
      complete[node] &= met[node];
    }
  }
  return (node) => whole(node) || Boolean(complete[node] && !complete[tree.parent[node]]);
}

function termMatcher(tree, term) {
  const wanted = plain(term);
  const named = DATA.features.map((feature) => namedValues(feature, wanted));
  tree.plain ??= { conditions: tree.conditions.text.map(plain), terms: tree.terms.map(plain) };
  const conditions = tree.plain.conditions.map((text, place) => {
    const values = named[tree.conditions.feature[place]];
    return values.length ? values.some((value) => tree.takes(place, value)) : text.includes(wanted);
  });
  const classes = DATA.classes.map((name) => plain(name).includes(wanted));
  const predicts = (node) =>
    DATA.regression ? plain(tree.prediction(node)).includes(wanted) : classes[tree.winners[node]];
  return (node) =>
    (node > 0 && conditions[tree.branch[node]]) ||
    tree.plain.terms[tree.term[node]] === wanted ||
    (!tree.hasChildren(node) && predicts(node));
}

// The values that `name=value` names in a feature, as a row would hold them.
function namedValues({ name, kind, type, words }, term) {
  const start = `${plain(name)}=`;
  const text = term.startsWith(start) && term.slice(start.length);
  if (!text) return [];
  if (text === "<missing>") return [MISSING];
  if (kind === "numeric")
    return type in TIME_CONTROLS || Number.isNaN(Number(text)) ? [] : [Number(text)];
  const values = words.map(plain);
  const fits = values.includes(text)
    ? (value) => value === text
    : (value) => value.startsWith(text);
  const codes = values.flatMap((value, i) => (fits(value) ? [i + 1] : []));
  return codes.length > MOST_COMPLETIONS ? [] : codes;
}

// Text without what a person may type another way: case, accents, spaces, quotes, thousands commas.
function plain(text) {
  return text
    .replace(/[≤≥≠]|==/g, (sign) => SIGNS[sign])
    .normalize("NFKD")
    .toLowerCase()
    .replace(/(?<=\d),(?=\d{3})|[\s"'\u0300-\u036f]/g, "");
}
