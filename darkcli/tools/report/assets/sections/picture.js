// What the network makes of the picture. Choosing a prediction shows its heatmap.

const predictionText = (found) =>
  given(found.confidence) ? `${found.name} ${fixed(found.confidence, 2)}` : found.name;

function predictionBox(found, i) {
  const corners = found.xyxy.map((n, axis) => n / facts.picture.size[axis % 2]);
  return { corners, text: predictionText(found), colour: found.colour, address: `prediction-${i}` };
}

function heatmap(found) {
  const what = given(found.confidence) ? `the score of ${predictionText(found)}` : found.name;
  if (!found.heatmap) {
    const why = found.too_low
      ? "It is so low that one would mislead."
      : "No part of the picture raises it.";
    return html("p", { class: "blank" }, `No heatmap of ${what}. ${why}`);
  }
  const outline = found.xyxy ? [{ ...predictionBox(found), address: null }] : [];
  return [
    photo(found.heatmap, facts.picture.size, `The heatmap of ${what}`, outline, 440),
    html(
      "figcaption",
      {},
      `What raises ${what}`,
      found.xyxy && [", from ", layerLink(found.head, `layer ${found.head}`)],
      " (LayerCAM).",
      legend([["ramp", "little to much"]]),
    ),
  ];
}

function nothingFound() {
  const { found, thresh, closest } = facts.picture;
  if (found !== 0) return "There are no predictions, and so no heatmap.";
  const best = closest
    ? `The best box, of ${closest.name}, scores only ${short(closest.value)}.`
    : "Every score is 0.";
  return `Nothing is found above ${thresh}, so there is no heatmap. ${best}`;
}

function pictureCaption() {
  const { name, size, fit, found, thresh, predictions } = facts.picture;
  const [, height, width] = facts.input_shape;
  const fitted =
    dims(size) === dims([width, height]) ? "" : ` (${fit} to ${dims([width, height])})`;
  const shown = found > predictions.length ? `; the best ${predictions.length} are shown` : "";
  const counted = given(found) ? `: ${plural(found, "detection")} above ${thresh}${shown}` : "";
  return html(
    "figcaption",
    {},
    `${name}, ${dims(size)}${fitted}${counted}.`,
    scores?.tile && " It was run whole, not in tiles.",
    predictions.length > 1 &&
      onScreen(` Click ${given(found) ? "a box or its name" : "a class"} for its heatmap.`),
  );
}

function pictureSection() {
  const { picture } = facts;
  if (!picture) return null;
  const { predictions } = picture;
  const heat = html(
    "figure",
    { id: "heat", tabindex: -1 },
    html("p", { class: "blank" }, nothingFound()),
  );
  if (predictions.length) {
    choosable("prediction", {
      first: 0,
      has: (i) => i in predictions,
      show: (i) => refill(heat, heatmap(predictions[i])),
      panel: () => heat,
    });
  }
  const boxes = given(picture.found) ? predictions.map(predictionBox) : [];
  const chips = predictions.map(
    (found, i) =>
      found.colour &&
      html(
        "button",
        { class: "dot", style: tint(found.colour), "data-address": `prediction-${i}` },
        predictionText(found),
      ),
  );
  return section(
    "picture",
    "Picture",
    block(
      null,
      !facts.weights &&
        notice("warning", "The weights are random, so none of this means anything."),
      columns(
        html(
          "figure",
          {},
          photo(picture.photo, picture.size, "The input", boxes, 440),
          pictureCaption(),
        ),
        heat,
      ),
      roving("button", html("div", { class: "chips" }, chips)),
    ),
    mapsByStage(),
  );
}
