// The slider that shows what each threshold gives: the confusion matrix and the cost.

// `points` are as `curvePoints` gives them. `onMove` is called with the chosen one.
function thresholdCard(points, onMove) {
  const { positive, start, own } = DATA.evaluation;
  const names = [DATA.classes[positive], CLASSES === 2 ? DATA.classes[1 - positive] : "the rest"];
  const rising = points.toReversed();
  const slider = make("input#slider");
  Object.assign(slider, {
    type: "range",
    max: rising.length - 1,
    ariaLabel: "Threshold",
    autocomplete: "off",
  });
  slider.value = rising.indexOf(points[start]);
  const costs = costFields();
  const [said, outcome, cheapest] = [
    make("p#cutoff"),
    make("div#outcome"),
    make("button#cheapest", "Least cost"),
  ];

  const update = () => {
    const point = rising[slider.value];
    const { threshold, found, missed, alarms, cleared, flagged } = point;
    const cost = costs.of(point);
    slider.ariaValueText =
      threshold === null
        ? `Never predict ${names[0]}`
        : `Predict ${names[0]} from a probability of ${threshold} up`;
    said.textContent = `${slider.ariaValueText}.${own && point === points[start] ? " The model gives this result." : ""}`;
    const figures = [
      ["Flagged", percent(flagged)],
      ["Precision", flagged ? percent(found / (found + alarms)) : "–"],
      ["Recall", percent(found / (found + missed))],
      ["Cost", Number.isNaN(cost) ? "–" : amount(cost)],
      ["Per row", Number.isNaN(cost) ? "–" : figure(cost / (found + missed + alarms + cleared), 3)],
    ];
    outcome.replaceChildren(
      matrix(names, [
        [found, missed],
        [alarms, cleared],
      ]),
      make("dl", ...tiles(figures)),
    );
    cheapest.disabled = Number.isNaN(cost);
    onMove(point);
  };
  cheapest.addEventListener("click", () => {
    const all = rising.map(costs.of);
    slider.value = all.indexOf(Math.min(...all));
    update();
  });
  const note = make(
    "p.why",
    `${evaluated()}. The slider does not change the model: score takes --threshold.`,
  );
  const element = card(
    "section#threshold",
    "Threshold",
    said,
    slider,
    outcome,
    make("div.costs", ...costs.labels, cheapest),
    note,
  );
  element.addEventListener("input", update);
  update();
  return element;
}

// Fields for the cost of each kind of mistake, and the cost of a point under them.
function costFields() {
  const [[hit, miss], [alarm, clear]] = DATA.evaluation.costs;
  const input = (id, value) =>
    Object.assign(make(`input#${id}`), { type: "number", step: "any", autocomplete: "off", value });
  const [ofMiss, ofAlarm] = [input("miss", miss), input("alarm", alarm)];
  return {
    labels: [
      make("label", make("span", "Cost of a miss"), ofMiss),
      make("label", make("span", "Of a false alarm"), ofAlarm),
    ],
    of: ({ found, missed, alarms, cleared }) =>
      found * hit +
      missed * ofMiss.valueAsNumber +
      alarms * ofAlarm.valueAsNumber +
      cleared * clear,
  };
}
