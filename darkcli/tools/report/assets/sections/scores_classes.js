// The score of each class. Choosing one of a detector's shows its curves.

const classScore = (row) => (isClassifier ? row.top1 : row.ap);

const className = (row) => [nameOf(row.name), row.works === false && badge("error", "fails")];
const objectCount = (row) =>
  html(
    "span",
    { class: row.objects > 0 && row.objects < scores.few && "coloured warning" },
    whole(row.objects),
  );

function detectorClassTable(rows) {
  const headings = [
    "class",
    ">objects",
    ">AP",
    "",
    "curve",
    ">precision",
    ">recall",
    ">F1",
    ">best F1",
    ">at",
  ];
  const cells = (counts, best) => [
    ...[counts.precision, counts.recall, counts.f1, best?.f1].map((n) => percent(n)),
    best ? fixed(best.thresh, 3) : "-",
  ];
  return table(headings, [
    {
      attributes: { "data-address": "class-all", class: "total" },
      cells: [
        "all classes",
        whole(scores.objects),
        percent(scores.map, 2),
        meter(scores.map),
        "",
        ...cells(scores.at_thresh, scores.best),
      ],
    },
    ...rows.map((row) => ({
      attributes: { "data-address": `class-${row.class_id}` },
      cells: [
        className(row),
        objectCount(row),
        percent(row.ap, 2),
        meter(row.ap),
        row.curve && smallCurve(row),
        ...cells(row, row.best),
      ],
    })),
  ]);
}

function classifierClassTable(rows) {
  const more = scores.top > 1;
  return table(
    ["class", ">pictures", ">top-1", "", more && `>top-${scores.top}`, ">precision", ">F1"].filter(
      given,
    ),
    rows.map((row) => ({
      cells: [
        className(row),
        objectCount(row),
        percent(row.top1),
        meter(row.top1),
        more && percent(row.topk),
        percent(row.precision),
        percent(row.f1),
      ].filter(given),
    })),
  );
}

function classCurves() {
  const panel = html("div", { id: "curves", class: "columns", tabindex: -1 });
  const rowOf = (id) => scores.classes.find((row) => row.class_id === id);
  let showThreshold;
  choosable("class", {
    first: "all",
    has: (id) => id === "all" || Boolean(rowOf(id)),
    show(id) {
      const { curves, read } = thresholdCurves(rowOf(id) ?? scores);
      refill(panel, precisionRecall(rowOf(id) ?? null), curves);
      showThreshold = read;
    },
    panel: () => panel,
  });
  choosable("threshold", {
    has: (thresh) => thresh >= 0 && thresh <= 1,
    show: () => showThreshold(),
    panel: () => panel.lastChild,
  });
  return panel;
}

function classScores() {
  const { classes, active_classes: active } = scores;
  const failing = classes.filter((row) => row.works === false).length;
  const orders = {
    number: (row) => row.class_id,
    "worst first": (row) => classScore(row) ?? 2,
    "best first": (row) => -(classScore(row) ?? -1),
    "commonest first": (row) => -row.objects,
  };
  const holder = html("div", { id: "class-scores" });
  function list(order) {
    const keyOf = Object.values(orders)[order];
    const rows = [...classes].sort((a, b) => keyOf(a) - keyOf(b) || a.class_id - b.class_id);
    refill(
      holder,
      isClassifier
        ? scroller("tall", classifierClassTable(rows))
        : roving("tbody tr", scroller("", detectorClassTable(rows))),
    );
    markChosen(holder);
    layOut(holder);
  }
  list(0);
  return [
    !isClassifier && classCurves(),
    html("h3", {}, "By class"),
    html(
      "header",
      {},
      faint(
        !isClassifier && [
          `Precision, recall and F1 are at a threshold of ${scores.thresh}. `,
          onScreen("Click a class for its curves. "),
        ],
        failing > 0 &&
          `${plural(failing, "class fails", "classes fail")}: next to nothing is found. `,
        classes.length < active &&
          `These are the ${whole(classes.length)} commonest of ${whole(active)}.`,
      ),
      classes.length > FEW_CLASSES && picker("order", "Order", Object.keys(orders), list),
    ),
    holder,
  ];
}
