// One control for each feature. The browser reads numbers and times, and categories are picked
// from a list, so the page parses nothing.

const UNREADABLE = Symbol("unreadable");
const UNSEEN_WORD = "(another value)";
const MOST_OPTIONS = 1000; // of a drop-down list; a longer one is narrowed by typing
const MOST_SUGGESTIONS = 100;
const TIME_CONTROLS = {
  date: { type: "date", scaled: (milliseconds) => milliseconds / 86400e3 },
  timestamp: { type: "datetime-local", scaled: (milliseconds) => milliseconds * 1000 },
};

// Gives {label, control, read, wanted}. `read()` is the value as a row holds it, or UNREADABLE.
function field(feature) {
  const many = feature.words.length > MOST_OPTIONS;
  const { extra = "", ...made } = (
    feature.kind === "numeric" ? numberField : many ? longList : list
  )(feature);
  made.control.dataset.feature = feature.name;
  const name = feature.name + (feature.utc ? " (UTC)" : "");
  return { ...made, label: make("label", make("span", name), made.control, extra) };
}

function numberField({ type, step, nulls }) {
  const time = TIME_CONTROLS[type];
  const control = Object.assign(make("input"), {
    type: time?.type ?? "number",
    step,
    placeholder: "missing",
  });
  const read = () => {
    if (control.validity.badInput) return UNREADABLE;
    if (!control.value) return MISSING;
    const number = time ? time.scaled(control.valueAsNumber) : control.valueAsNumber;
    return nulls.some((mark) => Number(mark) === number) ? MISSING : number;
  };
  return { control, read, wanted: time ? "a whole date that exists" : "a number" };
}

function list({ words }) {
  const control = make("select", new Option("missing", ""));
  control.append(...[...words, UNSEEN_WORD].map((word) => new Option(word, word)));
  const read = () =>
    control.selectedIndex > words.length ? UNSEEN : control.selectedIndex || MISSING;
  return { control, read };
}

function longList(feature) {
  const { words } = feature;
  const control = Object.assign(make("input"), { placeholder: "missing" });
  const extra = make(`datalist#values-${DATA.features.indexOf(feature)}`);
  control.setAttribute("list", extra.id);
  let plainWords;
  const suggest = () => {
    const typed = plain(control.value);
    plainWords ??= words.map(plain);
    const found = words
      .filter((_, i) => plainWords[i].includes(typed))
      .sort((a, b) => a.length - b.length);
    // The browser filters by label too, so that keeps a value that is spelled another way in the list.
    const option = (word) => new Option(word.includes(control.value) ? "" : control.value, word);
    extra.replaceChildren(...[...found.slice(0, MOST_SUGGESTIONS), UNSEEN_WORD].map(option));
  };
  for (const event of ["focus", "input"]) control.addEventListener(event, suggest);
  const read = () => {
    if (!control.value) return MISSING;
    return (
      words.indexOf(control.value) + 1 || (control.value === UNSEEN_WORD ? UNSEEN : UNREADABLE)
    );
  };
  return { control, extra, read, wanted: "a value from its list" };
}
