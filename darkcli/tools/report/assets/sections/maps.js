// Feature maps. A layer's channels come side by side in one picture, and are cut apart here.

const NOT_FINITE = [0, 230, 255];

function mapTiles(index) {
  const { image, channels } = facts.picture.maps[index];
  const [, rows, across] = facts.layers[index].output;
  const shape = clamped(across / rows, 1 / 4, 8);
  return html(
    "span",
    { class: "maps", style: `--shape:${shape}` },
    channels.map((channel, i) =>
      html(
        "span",
        {},
        html(
          "span",
          { class: "map" },
          html("img", {
            src: image,
            alt: `Channel ${channel} of layer ${index}`,
            style: `width:${100 * channels.length}%;margin-left:${-100 * i}%`,
          }),
        ),
        channel,
      ),
    ),
  );
}

function mapsKey(indexes) {
  const broken = indexes
    .map((index) => facts.picture.activations[index])
    .some(({ nan, inf }) => nan + inf);
  return legend([
    ["ramp", "low to high, in each channel"],
    broken && ["", "NaN or infinite", tint(NOT_FINITE)],
  ]);
}

function featureMaps(index) {
  const title = `Layer ${layerName(facts.layers[index])}, ${dims(facts.layers[index].output)}`;
  return enlargeable(title, mapTiles(index), () => [mapTiles(index), mapsKey([index])]);
}

// Those of the last layer of each grid, on the way down.
function mapsByStage() {
  const stages = new Map();
  for (const index of Object.keys(facts.picture.maps).map(Number)) {
    const [, rows, across] = facts.layers[index].output;
    if (kindOf(facts.layers[index]) === "head" || rows * across > smallest([...stages.keys()]))
      break;
    stages.set(rows * across, index);
  }
  if (!stages.size) return null;
  return [
    columns(
      [...stages.values()].map((index) =>
        block(
          [layerLink(index, `Layer ${index}`), `, ${dims(facts.layers[index].output)}`],
          featureMaps(index),
        ),
      ),
    ),
    html(
      "header",
      {},
      faint(
        "The channels that vary most.",
        onScreen(" Click to enlarge them. Every layer has its own in its details."),
      ),
      mapsKey([...stages.values()]),
    ),
  ];
}
