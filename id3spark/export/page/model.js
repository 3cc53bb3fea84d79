"use strict";
// The model, and how a row goes through it. Nothing here touches the page.

const DATA = JSON.parse(document.getElementById("data").textContent);
const CLASSES = DATA.regression ? 1 : DATA.classes.length;
const MISSING = null;
const UNKNOWN = NaN; // equals no code and passes no threshold
const TIE = 1e-9;

// Nodes are in level order, with siblings side by side.
class Tree {
  constructor(data) {
    Object.assign(this, data);
    this.size = this.parent.length;
    this.first = new Int32Array(this.size + 1);
    this.level = new Int32Array(this.size);
    this.split = new Int32Array(this.size);
    for (let node = 1; node < this.size; node++) {
      this.first[this.parent[node] + 1]++;
      this.level[node] = this.level[this.parent[node]] + 1;
      this.split[node] = this.split[node - 1] + (this.feature[node - 1] >= 0);
    }
    this.first[0] = 1;
    for (let node = 0; node < this.size; node++) this.first[node + 1] += this.first[node];
  }

  hasChildren(node) {
    return this.first[node + 1] > this.first[node];
  }

  condition(node) {
    return node ? this.conditions[this.branch[node]][0] : "All rows";
  }

  path(node) {
    const nodes = [];
    for (; node > 0; node = this.parent[node]) nodes.push(node);
    return nodes.reverse();
  }

  countsOf(node) {
    return this.counts.slice(node * CLASSES, (node + 1) * CLASSES);
  }

  rows(node) {
    return this.countsOf(node).reduce((sum, count) => sum + count);
  }

  outputs(node) {
    if (DATA.regression) return [this.means[node]];
    if (this.shares) return this.shares.slice(node * CLASSES, (node + 1) * CLASSES);
    const rows = this.rows(node);
    return this.countsOf(node).map((count) => count / rows);
  }

  prediction(node) {
    return DATA.regression ? this.rounded(this.means[node]) : DATA.classes[this.winners[node]];
  }

  rounded(number) {
    return String(Number(number.toPrecision(this.digits)));
  }

  // [feature, gain] of the node's own split, then of the next best.
  candidates(node) {
    const split = this.split[node];
    const result = [[this.feature[node], this.gain[split]]];
    for (let place = split * this.ranks; place < (split + 1) * this.ranks; place++) {
      if (this.rivals[place] >= 0) result.push([this.rivals[place], this.rivalGains[place]]);
    }
    return result;
  }

  // The node where a row ends. `row` has a value of `readValue` for each feature.
  route(row) {
    let node = 0;
    for (let child = this.first[0]; child < this.first[node + 1]; ) {
      if (takes(this.conditions[this.branch[child]], row[this.feature[node]])) {
        node = child;
        child = this.first[node];
      } else child++;
    }
    return node;
  }
}

function takes([, test, codes, threshold, missing], value) {
  if (value === MISSING) return missing;
  if (test === "in") return codes.includes(value);
  if (test === "present") return !Number.isNaN(value);
  return test === "<=" ? value <= Number(threshold) : value > Number(threshold);
}

// A category's code, a number, MISSING or UNKNOWN.
function readValue(feature, typed) {
  const text = typed.trim();
  for (const known of [feature.words, feature.values]) {
    if (text && known.includes(text)) return known.indexOf(text) + 1;
  }
  if (!text || text === "<missing>" || DATA.settings.null_values?.includes(text)) return MISSING;
  if (feature.type !== "text") {
    const isNull = DATA.settings.null_values?.some((mark) => meaning(mark) === meaning(text));
    if (isNull || DATA.markers.includes(text.toLowerCase())) return MISSING;
  }
  if (feature.kind === "numeric") {
    if (feature.type === "date") return Math.floor(readTime(text) / 86400e6);
    return feature.type === "timestamp" ? readTime(text) : readNumber(text);
  }
  const wanted = meaning(text);
  const same = feature.values.filter((value) => meaning(value) === wanted);
  return same.length === 1 ? feature.values.indexOf(same[0]) + 1 : UNKNOWN;
}

// One value for all spellings of a number, a time or a truth value; NaN for other text.
function meaning(text) {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase();
  if (/^[+-]?0\d/.test(text)) return NaN; // 007 is text
  if (Math.abs(readNumber(text)) < 2 ** 53) return readNumber(text);
  return Number.isNaN(readTime(text)) ? NaN : `@${readTime(text)}`;
}

function readNumber(text) {
  if (/^[+-]?inf(inity)?$/i.test(text)) return text[0] === "-" ? -Infinity : Infinity;
  return /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : NaN;
}

// Microseconds since 1970 in UTC.
function readTime(text) {
  const parts = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?)(\.\d{1,6})?(Z|[+-]\d\d:\d\d)?)?$/;
  const [, day, clock = "00:00", fraction = 0, zone = "Z"] = parts.exec(text) ?? [];
  return Date.parse(`${day}T${clock}${zone}`) * 1000 + Math.round(fraction * 1e6);
}

// What the trees say together: their mean outputs, and the first of the largest classes.
function predict(trees, row) {
  const nodes = trees.map((tree) => tree.route(row));
  const sums = new Array(CLASSES).fill(0);
  trees.forEach((tree, i) => tree.outputs(nodes[i]).forEach((output, c) => (sums[c] += output)));
  const outputs = sums.map((sum) => sum / trees.length);
  if (DATA.regression) return { outputs, winner: 0, text: trees[0].rounded(outputs[0]) };
  const least = Math.max(...outputs) * (1 - TIE);
  const winner =
    trees.length > 1 ? outputs.findIndex((share) => share >= least) : trees[0].winners[nodes[0]];
  return { outputs, winner, text: DATA.classes[winner] };
}
