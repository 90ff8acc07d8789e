// What the labels hold: how many of each class, and how large the boxes are beside the anchors.

function splitText({ name, pictures, objects, negatives, unlabelled, ignored }) {
  const counts = [
    plural(pictures, "picture"),
    !isClassifier && plural(objects, "object"),
    negatives && `${plural(negatives, "picture")} with no object`,
    unlabelled && `${whole(unlabelled)} without labels`,
    ignored && `${plural(ignored, "object")} ignored as difficult or crowds`,
  ];
  return faint(name && html("b", {}, `${name}: `), `${counts.filter(Boolean).join(", ")}.`);
}

function classCounts() {
  const { splits, classes } = facts.labels;
  const noun = isClassifier ? "pictures" : "objects";
  const most = splits.map((_, i) => largest(classes.map((row) => row.objects[i])));
  const rows = classes.map((row) => ({
    cells: [
      row.class_id,
      nameOf(row.name),
      ...row.objects.flatMap((count, i) => [
        html("span", { class: !count && "coloured warning" }, whole(count)),
        meter(count / most[i]),
      ]),
    ],
  }));
  return html(
    "div",
    { id: "class-counts" },
    html("h3", {}, `The ${noun} of each class, commonest first`),
    classes.length < facts.classes &&
      faint(`The first ${whole(classes.length)} of ${whole(facts.classes)}.`),
    scroller(
      "",
      table([">#", "class", ...splits.flatMap(({ name }) => [`>${name ?? noun}`, ""])], rows, 1),
    ),
  );
}

function boxSizes() {
  const {
    split,
    count,
    sizes,
    cell,
    too_small: small,
    mean_iou: fit,
    fitted_iou: fitted,
  } = facts.labels.boxes;
  const sides = [...sizes, ...anchorHeads.flatMap((head) => head.anchors), cell]
    .flat()
    .map((n) => clamped(n, 1, 1e5));
  const axis = (title) => logAxis(title, smallest(sides), largest(sides));
  const dots = (x, y) =>
    svg("path", {
      class: sizes.length > 600 ? "dots dense" : "dots",
      d: sizes.map(([w, h]) => `M${x(w).toFixed(1)} ${y(h).toFixed(1)}h0`).join(""),
    });
  const anchor = (size, i, x, y) =>
    svg(
      "path",
      {
        class: `mark anchor ${headColour(i)}`,
        d: `M${x(size[0])} ${y(size[1]) - 7}l7 7l-7 7l-7 -7z`,
      },
      tip(sizeText(size)),
    );
  return block(
    `The sizes of ${plural(count, "box", "boxes")}${split ? ` of ${split}` : ""}, and the anchors`,
    legend([
      ["conv", count > sizes.length ? `${whole(sizes.length)} of the boxes` : "a box"],
      ...anchorHeads.map((head, i) => [
        `diamond ${headColour(i)}`,
        `anchors of layer ${head.index}`,
      ]),
    ]),
    plot(
      "The labelled boxes and the anchors",
      axis("width, in pixels of the input"),
      axis("height"),
      (x, y) => [
        dots(x, y),
        anchorHeads.map((head, i) => head.anchors.map((size) => anchor(size, i, x, y))),
      ],
      300,
    ),
    faint(
      given(fit) &&
        `The anchors fit with a mean IoU of ${fixed(fit, 3)}; ` +
          `those of darkcli anchors would give ${fixed(fitted, 3)}. `,
      small > 0 &&
        `${plural(small, "box fits", "boxes fit")} inside one ${sizeText(cell)} cell of the finest grid.`,
    ),
  );
}

function labelsSection() {
  if (!facts.labels) return null;
  return section(
    "labels",
    "Labels",
    facts.labels.splits.map(splitText),
    columns(classCounts(), facts.labels.boxes && boxSizes()),
  );
}
