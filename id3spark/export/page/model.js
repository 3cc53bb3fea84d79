"use strict";
// The model, and how a row goes through it. Nothing here touches the page.

const DATA = JSON.parse(document.getElementById("data").textContent);
const CLASSES = DATA.regression ? 1 : DATA.classes.length;
// A row holds a number or a category's code for each feature, or one of these.
const MISSING = null;
const UNSEEN = -1;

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

  // The nodes in reading order, without those below a node that is not open.
  walk(isOpen = () => true) {
    const { first } = this;
    const nodes = [];
    for (const stack = [0]; stack.length;) {
      const node = stack.pop();
      nodes.push(node);
      if (!isOpen(node)) continue;
      for (let child = first[node + 1] - 1; child >= first[node]; child--) stack.push(child);
    }
    return nodes;
  }

  condition(node) {
    return node ? this.conditions.text[this.branch[node]] : "All rows";
  }

  path(node) {
    const nodes = [];
    for (; node > 0; node = this.parent[node]) nodes.push(node);
    return nodes.reverse();
  }

  // The conditions that lead to a node, without those that later ones imply.
  rule(node) {
    if (!node) return ["All rows"];
    const path = this.path(node);
    const implied = new Set(path.map((step) => this.replaces[step]));
    return path.filter((step) => !implied.has(step)).map((step) => this.terms[this.term[step]]);
  }

  countsOf(node) {
    return this.counts.slice(node * CLASSES, (node + 1) * CLASSES);
  }

  rows(node) {
    return sum(this.countsOf(node));
  }

  shares(node) {
    const rows = this.rows(node);
    return this.countsOf(node).map((count) => count / rows);
  }

  // The probabilities, or the one number, for a row that ends at a node.
  outputsOf(node) {
    return this.outputs?.slice(node * CLASSES, (node + 1) * CLASSES) ?? this.shares(node);
  }

  prediction(node) {
    return DATA.regression ? this.rounded(this.outputs[node]) : DATA.classes[this.winners[node]];
  }

  rounded(number) {
    return figure(number, this.digits);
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

  // Whether a value meets the condition at this place.
  takes(place, value) {
    const { test, codes, threshold, missing } = this.conditions;
    if (value === MISSING) return Boolean(missing[place]);
    if (test[place] === "in") return codes[place].includes(value);
    if (test[place] === "not in") return !codes[place].includes(value);
    if (test[place] === "present") return true;
    const limit = Number(threshold[place]);
    return test[place] === "<=" ? value <= limit : value > limit;
  }

  // The node where a row ends.
  route(row) {
    let node = 0;
    for (let child = this.first[0]; child < this.first[node + 1];) {
      if (this.takes(this.branch[child], row[this.feature[node]])) {
        node = child;
        child = this.first[node];
      } else child++;
    }
    return node;
  }
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

// What the trees say together: their mean outputs, and the class that follows from them.
function predict(trees, row) {
  const nodes = trees.map((tree) => tree.route(row));
  const sums = new Array(CLASSES).fill(0);
  trees.forEach((tree, i) => tree.outputsOf(nodes[i]).forEach((output, c) => (sums[c] += output)));
  const outputs = sums.map((total) => total / trees.length);
  if (DATA.regression) return { outputs, winner: 0, text: trees[0].rounded(outputs[0]) };
  const winner = trees.length > 1 ? decide(outputs) : trees[0].winners[nodes[0]];
  return { outputs, winner, text: DATA.classes[winner] };
}

// A forest's class for its mean probabilities, as `Decision.classes` chooses it.
function decide(probabilities) {
  const { positive, threshold, costs, tie } = DATA.decision;
  let merits = probabilities;
  if (threshold !== null) {
    merits = merits.with(positive, probabilities[positive] >= threshold * (1 - tie) ? 2 : -1);
  } else if (costs) {
    merits = costs.map((_, c) => -sum(probabilities.map((p, actual) => p * costs[actual][c])));
  }
  const best = Math.max(...merits);
  return merits.findIndex((merit) => merit >= best - Math.abs(best) * tie);
}
