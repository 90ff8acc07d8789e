// What the network makes of the picture.

function featureMaps(index) {
  const { image, channels } = facts.picture.maps[index];
  const [, rows, columns] = facts.layers[index].output;
  const width = `max-width:${Math.max(40, 160 * Math.min(1, columns / rows)) * channels.length}px`;
  return html("figure", { style: width },
    html("img", { src: image, alt: `Feature maps of layer ${index}` }),
    html("div", { class: "channels" }, channels.map((channel) => html("span", {}, channel))));
}

const tint = (prediction) => `--kind:rgb(${prediction.colour.join()})`;

function boxes({ predictions, size: [width, height] }) {
  const drawn = predictions.filter((found) => found.xyxy && !found.xyxy.includes(null));
  return drawn.reverse().map((found) => {
    const [x1, y1, x2, y2] = found.xyxy.map((n, i) => (100 * n) / (i % 2 ? height : width));
    const place = `left:${x1}%;top:${y1}%;width:${x2 - x1}%;height:${y2 - y1}%`;
    const corner = `${x1 > 80 ? "right" : "left"}:-2px;${y1 > 6 ? "bottom:100%" : "top:0"}`;
    return html("div", { class: "box", style: `${place};${tint(found)}` },
      html("span", { style: corner }, found.name));
  });
}

function pictureSection() {
  const { picture } = facts;
  if (!picture) return null;
  const { predictions, found, size } = picture;
  const shown = found > predictions.length ? `; the best ${predictions.length} are shown` : "";
  const counted = facts.heads.length ? `: ${plural(found, "detection")} above ${short(picture.thresh)}${shown}` : "";
  const frame = { class: "photo", style: `max-width:${Math.max(60, (520 * size[0]) / size[1])}px` };
  const stages = new Map();  // the last layer of each grid on the way down
  for (const index of Object.keys(picture.maps)) {
    const [, rows, columns] = facts.layers[index].output;
    if (kindOf(facts.layers[index]) === "head" || rows * columns > smallest([...stages.keys()])) break;
    stages.set(rows * columns, Number(index));
  }
  return section("picture", "Picture",
    !facts.weights && html("p", { class: "warning" }, "The weights are random, so none of this means anything."),
    html("div", { class: "columns" },
      html("figure", {},
        html("div", frame, html("img", { src: picture.photo, alt: "The input" }), boxes(picture)),
        html("figcaption", {}, `${picture.name}, ${dims(size)}${counted}`)),
      html("figure", {},
        picture.heatmap && html("div", frame, html("img", { src: picture.heatmap, alt: "The heatmap" })),
        html("figcaption", {}, `${picture.heatmap ? "LayerCAM of" : "No heatmap:"} ${picture.target}`))),
    html("div", { class: "chips" }, predictions.map((each) =>
      html("span", { class: "dot", style: tint(each) }, `${each.name} ${short(each.confidence)}`))),
    html("div", { class: "columns" }, [...stages.values()].map((index) => html("div", {},
      html("h3", {}, layerLink(index, `Layer ${index}`), `, ${dims(facts.layers[index].output)}`),
      featureMaps(index)))),
    stages.size > 0 && faint("The channels that vary most, each on its own scale. Click any layer above for its own."));
}
