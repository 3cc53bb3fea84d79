// The plots that the model and its evaluation have data for.

const DIAGONAL = [
  [0, 0],
  [1, 1],
];

function plotCards(trees) {
  const cards = [];
  const points = curvePoints();
  if (points) {
    const event = DATA.classes[DATA.evaluation.positive];
    const recall = shareAxis("true positive rate");
    const onRoc = ({ found, alarms, missed, cleared }) => [
      alarms / (alarms + cleared),
      found / (found + missed),
    ];
    const onGains = (point) => [point.flagged, onRoc(point)[1]];
    const roc = new Plot(shareAxis("false positive rate"), recall)
      .line(DIAGONAL, "guide")
      .line(points.map(onRoc));
    const gains = new Plot(shareAxis("rows, likeliest first"), shareAxis("events captured"));
    gains.line(DIAGONAL, "guide").line(points.map(onGains));
    const onMove = (point) => {
      roc.mark(onRoc(point));
      gains.mark(onGains(point));
    };
    const chance = "The dashed line is chance; the ring is the threshold.";
    cards.push(
      thresholdCard(points, onMove),
      plotCard(
        "roc",
        "ROC",
        roc,
        `${event} against the rest: AUC ${DATA.evaluation.scores.auc.ours}. ${chance}`,
      ),
      plotCard(
        "gains",
        "Gains",
        gains,
        `The share of all ${event} rows among the likeliest rows. ${chance}`,
      ),
    );
  }
  if (DATA.evaluation?.calibration?.length) cards.push(calibration(DATA.evaluation.calibration));
  if (DATA.sizes?.points.length) cards.push(sizes(DATA.sizes, trees[0].leaves));
  return cards;
}

function plotCard(id, title, plot, caption) {
  return card(`section#${id}`, title, plot.element, make("p.why", caption));
}

// The confusion matrix at each threshold, from one that no row reaches down to one that all do.
function curvePoints() {
  const curve = DATA.evaluation?.curve ?? [];
  const [, events, others] = curve.at(-1) ?? [];
  if (!events || !others) return null;
  return curve.map(([threshold, found, alarms]) => ({
    threshold,
    found,
    alarms,
    missed: events - found,
    cleared: others - alarms,
    flagged: (found + alarms) / (events + others),
  }));
}

function calibration(bands) {
  const points = bands.map(({ rows, predicted, observed }) => [
    predicted,
    observed,
    `${counted(rows, "row")}: predicted ${percent(predicted)}, observed ${percent(observed)}`,
  ]);
  const range = [0, ...points.flatMap(([predicted, observed]) => [predicted, observed])];
  const x = shareAxis("predicted probability", range);
  const plot = new Plot(x, shareAxis("observed rate", range));
  plot
    .line(
      [
        [0, 0],
        [x.ticks.at(-1), x.ticks.at(-1)],
      ],
      "guide",
    )
    .line(points)
    .dots(points);
  const event = DATA.classes[DATA.evaluation.positive];
  return plotCard(
    "calibration",
    "Calibration",
    plot,
    `On the dashed line, ${event} rows are as common as predicted.`,
  );
}

function sizes({ name, share, by, points }, own) {
  const scores = points.map(([, score]) => score);
  const y = share ? shareAxis(name, scores) : axis(name, scores, (tick) => figure(tick, 6));
  const plot = new Plot(axis("leaves", [0, ...points.map(([leaves]) => leaves)], amount, 1), y);
  plot.line(points).dots(points);
  const chosen = points.findLast(([leaves]) => leaves <= own);
  if (chosen) plot.mark(chosen);
  return plotCard("sizes", "Score against size", plot, `By ${by}. The ring is this tree's size.`);
}
