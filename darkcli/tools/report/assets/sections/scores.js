// What a colleague wants to know first: how good the model is, at which threshold, and on what.

const { scores } = facts;
const isClassifier = scores?.metric === "top";
const scoreName = isClassifier ? "top-1" : scores?.coco ? "COCO mAP" : `mAP@${scores?.iou}`;
const someUnjudged = scores?.judged_classes > 0 && scores.rare_classes > 0;
const leftOutLeaked = given(scores?.without_leaked);
const onOthers = () =>
  `on the ${plural(scores.pictures - scores.leaked, "picture")} that it was not trained on`;

// The score without the leaked pictures comes first, if there is one.
function leadingTiles(name, score, remark) {
  if (!leftOutLeaked) return [[name, percent(score, 2), remark, "lead"]];
  return [
    [name, percent(scores.without_leaked, 2), onOthers(), "lead"],
    ["With training pictures", percent(score, 2), remark],
  ];
}

function detectorTiles() {
  const { best, coco, map, points, empty_classes: empty } = scores;
  const how = coco
    ? "over IoU 0.5 to 0.95"
    : points
      ? `at ${points} points of recall`
      : scores.whose_metric;
  const orByClass = scores.by_class ? "; better by class, below" : "";
  return [
    ...leadingTiles(scoreName, map, how),
    someUnjudged && [
      "Judged classes",
      percent(scores.map_judged, 2),
      `the ${whole(scores.judged_classes)} with ${scores.few} objects or more`,
    ],
    !coco &&
      empty > 0 && [
        "Without empty classes",
        percent(scores.map_without_empty, 2),
        `Darknet counts ${plural(empty, "class", "classes")} as 0`,
      ],
    [
      "Threshold to use",
      best?.thresh ?? "none",
      best ? `the best F1, ${percent(best.f1)}${orByClass}` : "nothing is found",
      "lead",
    ],
    given(best?.expected_f1) && ["F1 to expect", percent(best.expected_f1), "on new pictures"],
    best && ["Precision there", percent(best.precision), plural(best.false_alarms, "false alarm")],
    best && ["Recall there", percent(best.recall), `${whole(best.misses)} missed`],
  ];
}

const classifierTiles = () => [
  ...leadingTiles("Top-1", scores.top1, "the first answer is right"),
  scores.top > 1 && [
    `Top-${scores.top}`,
    percent(scores.topk, 2),
    `one of the first ${scores.top} is`,
  ],
];

function scoredOn() {
  const { pictures, objects, split, fit, tile, other_nms: otherNms } = scores;
  const remarks = [
    split,
    !isClassifier && plural(objects, "object"),
    fit,
    tile && `tiles of ${tile}`,
    otherNms,
  ];
  return ["Scored on", plural(pictures, "picture"), remarks.filter(Boolean).join(", ")];
}

// Where one number is not all that `detect` needs to give the best F1.
function bestSettings() {
  const { by_class: byClass, best_flags: flags } = scores;
  const gain =
    byClass &&
    `A threshold for each class gives an F1 of ${percent(byClass.f1)}, and adds ` +
      `${fixed(100 * byClass.gain, 2)} points on new pictures.`;
  return flags && [html("h3", {}, "Flags for detect"), gain && faint(gain), commandLine(flags)];
}

// Whatever makes the scores mean less than they seem to.
function caveats() {
  const { leaked, pictures, unlabelled, failed, failed_count: failedCount, classes, few } = scores;
  const rare = classes.filter((row) => row.objects && row.objects < few).map((row) => row.name);
  const named = (names, count = names.length) =>
    names.slice(0, 5).join(", ") + (count > 5 ? ` and ${whole(count - 5)} more` : "");
  const noun = isClassifier ? "pictures" : "objects";
  return [
    !facts.weights && notice("warning", "The weights are random, so these scores mean nothing."),
    leaked > 0 &&
      notice(
        "warning",
        `It was trained on ${leaked >= pictures ? "all" : whole(leaked)} of these pictures, `,
        leftOutLeaked
          ? `so the first score${isClassifier ? " leaves" : " and the thresholds leave"} those out. ` +
              "The other figures have them, and may be too good."
          : "so the scores are better than on new ones.",
      ),
    failedCount > 0 &&
      notice(
        "error",
        `${plural(failedCount, "picture")} could not be read, and the scores leave ` +
          `${failedCount > 1 ? "them" : "it"} out: ${named(failed, failedCount)}.`,
      ),
    unlabelled > 0 &&
      notice("warning", `${plural(unlabelled, "picture has", "pictures have")} no labels.`),
    rare.length > 0 &&
      notice("warning", `Too few ${noun} to judge, under ${few} each: ${named(rare)}.`),
  ];
}

function cocoTable() {
  const { coco } = scores;
  const names = {
    ap50: "AP at 0.5",
    ap75: "AP at 0.75",
    ap_small: "AP small",
    ap_medium: "AP medium",
    ap_large: "AP large",
    ar1: "AR 1",
    ar10: "AR 10",
    ar100: "AR 100",
    ar_small: "AR small",
    ar_medium: "AR medium",
    ar_large: "AR large",
  };
  return block(
    "COCO's other figures",
    html(
      "div",
      { class: "chips" },
      Object.entries(names).map(([key, name]) =>
        html("span", {}, html("span", { class: "faint" }, `${name}: `), percent(coco[key])),
      ),
    ),
    faint("Precision, recall, F1, the curves and the errors are counted at IoU 0.5."),
  );
}

function scoresSection() {
  if (!scores) return null;
  const errors = !facts.verdict && scores.errors; // whose advice is then among the next steps
  return section(
    "scores",
    "Scores",
    errors?.has_cause && notice("error", errors.advice),
    facts.verdict &&
      scores.errors?.has_cause &&
      notice("error", "These scores are wrong; ", link("verdict", "the verdict"), " says why."),
    tiles([...(isClassifier ? classifierTiles() : detectorTiles()), scoredOn()]),
    !scores.errors?.has_cause && bestSettings(),
    errors && !errors.has_cause && notice("note", errors.advice),
    caveats(),
    scores.coco && cocoTable(),
    classScores(),
  );
}
