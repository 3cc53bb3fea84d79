// The scores and the confusion matrix.

const MOST_IN_MATRIX = 40; // classes
const MOST_LEVEL_HEADINGS = 5; // more classes than this get upright headings

// Which rows the scores are of.
function evaluated() {
  const { rows, method } = DATA.evaluation;
  return `${counted(rows, "row")}, ${method}${DATA.forestSize > 1 ? ", for the whole forest" : ""}`;
}

function evaluationCards() {
  if (!DATA.evaluation) return [];
  const { confusion, unknown_labels: unknown } = DATA.evaluation;
  const rows = Object.values(DATA.evaluation.scores).map(({ name, ours, constant }) => [
    name,
    ours,
    constant,
  ]);
  const headings = [
    "measure",
    "this model",
    rows.some(([, , constant]) => constant) ? "best constant" : "",
  ];
  const strange = unknown ? `; ${amount(unknown)} with a label that training never saw` : "";
  const scores = card(
    "section",
    "Evaluation",
    make("p.muted", evaluated() + strange),
    table("table#scores.numbers", headings, rows),
  );
  return confusion ? [scores, confusionCard(confusion)] : [scores];
}

function confusionCard(confusion) {
  const totals = confusion.map(sum);
  const largest = [...totals.keys()].sort((a, b) => totals[b] - totals[a]).slice(0, MOST_IN_MATRIX);
  const classes = largest.sort((a, b) => a - b);
  const [names, part] = [DATA.classes, confusion].map((all) => classes.map((c) => all[c]));
  const counts = part.map((row) => classes.map((c) => row[c]));
  const some =
    classes.length < totals.length
      ? `; the ${classes.length} largest of ${amount(totals.length)} classes`
      : "";
  const content = make(
    "div.scrolls",
    matrix(
      names,
      counts,
      classes.map((c) => totals[c]),
    ),
  );
  const element = card(
    "section#confusion",
    "Confusion matrix",
    make("p.muted", evaluated() + some),
    content,
  );
  element.classList.toggle("wide", classes.length > MOST_LEVEL_HEADINGS);
  return element;
}

// `counts[actual][predicted]`. With each class's `totals`, it also gives the recall.
function matrix(names, counts, totals = null) {
  const cell = (count, right, total) => {
    const element = make(count ? (right ? "td.right" : "td.wrong") : "td.muted", amount(count));
    return styled(element, { share: count && count / total });
  };
  const rows = counts.map((row, actual) => [
    make("th", names[actual]),
    ...row.map((count, predicted) =>
      cell(count, actual === predicted, totals?.[actual] ?? sum(row)),
    ),
    ...(totals ? [totals[actual] ? percent(row[actual] / totals[actual]) : ""] : []),
  ]);
  const headings = [
    "actual ↓ predicted\u00a0→",
    ...names.map((name) => make("span", name)),
    ...(totals ? ["recall"] : []),
  ];
  return styled(table("table.matrix", headings, rows), { classes: names.length });
}
