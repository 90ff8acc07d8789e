// A detector's curves: precision against recall, and all three measures against the threshold.

const FEW_CLASSES = 8; // that can each have a colour
const MOST_CURVES = 100;

// The best precision at each recall, as the steps whose area is the AP.
function staircase(curve) {
  const steps = curve.flatMap(([recall, precision], i) => [
    [curve[i - 1]?.[0] ?? 0, precision],
    [recall, precision],
  ]);
  return [...steps, [curve.at(-1)?.[0] ?? 0, 0]];
}

function smallCurve({ curve, name }) {
  const points = [[0, 0], ...staircase(curve)].map(([recall, precision]) => [
    1 + 54 * recall,
    17 - 16 * precision,
  ]);
  return drawing(
    56,
    18,
    `The precision-recall curve of ${name}`,
    svg("rect", { class: "ground", width: 56, height: 18 }),
    polyline(points, { class: "mark" }),
  );
}

// `chosen` is a class's row, or null for all.
function precisionRecall(chosen) {
  const rows = scores.classes.filter((row) => row.curve).slice(0, MOST_CURVES);
  const coloured = rows.length <= FEW_CLASSES;
  function colour(row) {
    if (coloured) return series(rows.indexOf(row));
    return row === chosen ? "ink" : "conv";
  }
  const dim = (row) => (chosen ? row !== chosen : !coloured);
  const drawn = [...rows.filter((row) => row !== chosen), ...(chosen?.curve ? [chosen] : [])];
  const line = (row, x, y) =>
    polyline(
      staircase(row.curve).map(([r, p]) => [x(r), y(p)]),
      {
        class: `stroke curve ${colour(row)} ${dim(row) ? "pale thin" : ""}`,
        "data-address": `class-${row.class_id}`,
      },
      tip(`${row.name}: AP ${percent(row.ap, 2)}`),
    );
  const together = (x, y) =>
    polyline(
      scores.sweep
        .map((step) => measures(step, scores.objects))
        .filter((m) => m.hits)
        .map((m) => [x(m.recall), y(m.precision)]),
      { class: "stroke ink" },
    );
  const keys = coloured
    ? rows.map((row) => [colour(row), row.name])
    : [
        [
          "conv pale",
          rows.length < MOST_CURVES ? "each class" : `the ${MOST_CURVES} commonest classes`,
        ],
        ["ink", chosen?.name ?? "all boxes together"],
      ];
  return block(
    `Precision and recall: ${chosen?.name ?? "all classes"}`,
    legend(keys),
    plot("Precision against recall", percentAxis("recall"), percentAxis("precision"), (x, y) => [
      drawn.map((row) => line(row, x, y)),
      !coloured && !chosen && together(x, y),
    ]),
  );
}

function measures([thresh, hits, alarms], objects) {
  const kept = hits + alarms;
  return {
    thresh,
    hits,
    alarms,
    misses: objects - hits,
    precision: kept ? hits / kept : null,
    recall: objects ? hits / objects : null,
    f1: objects ? (2 * hits) / (kept + objects) : null,
  };
}

const measuresText = (m) =>
  `precision ${percent(m.precision)}, recall ${percent(m.recall)}, F1 ${percent(m.f1)}; ` +
  `${plural(m.hits, "hit")}, ${plural(m.alarms, "false alarm")}, ${whole(m.misses)} missed`;

// `owner` is a class's row, or the scores of all. A slider reads the counts off the curves.
// `read()` moves it to the chosen threshold, or to the best one until the reader chooses.
function thresholdCurves(owner) {
  const steps = owner.sweep.map((step) => measures(step, owner.swept_objects));
  const lines = [
    ["precision", "precision", "series-1 thin"],
    ["recall", "recall", "series-2 thin"],
    ["f1", "F1", "ink"],
  ];
  const slider = html("input", {
    type: "range",
    max: steps.length - 1,
    "aria-label": "Threshold",
  });
  const [reading, cursor] = [html("output", {}), svg("path", { class: "stroke" })];
  let place = () => "";
  function read() {
    const wanted = choices.get("threshold").chosen ?? owner.best?.thresh ?? 0;
    const distances = steps.map((step) => Math.abs(step.thresh - wanted));
    slider.value = distances.indexOf(smallest(distances));
    const step = steps[slider.value];
    refill(reading, html("b", {}, `At ${step.thresh}: `), measuresText(step));
    cursor.setAttribute("d", place(step.thresh));
    slider.setAttribute("aria-valuetext", step.thresh);
  }
  on("input", () => choose("threshold", steps[slider.value].thresh), slider);
  on("change", () => rememberStep(`threshold-${steps[slider.value].thresh}`), slider);
  read();
  const curves = block(
    `By threshold: ${owner.name ?? "all classes"}`,
    legend(lines.map(([, name, kind]) => [kind, name])),
    plot("F1 against the threshold", linearAxis("threshold", 0, 1), percentAxis(""), (x, y) => {
      place = (thresh) => (thresh === owner.best?.thresh ? "" : `M${x(thresh)} ${y(0)}V${y(1)}`);
      read();
      return [
        lines.map(([key, , kind]) =>
          polyline(
            steps.filter((m) => given(m[key])).map((m) => [x(m.thresh), y(m[key])]),
            { class: `stroke ${kind}` },
          ),
        ),
        owner.best &&
          marker(
            x(owner.best.thresh),
            [x(0), x(1)],
            [y(0), y(1)],
            `best F1 at ${owner.best.thresh}`,
          ),
        cursor,
      ];
    }),
    html("label", { class: "slider on-screen faint" }, "Try a threshold", slider),
    html("p", { class: "reading" }, reading),
  );
  return { curves, read };
}
