// Each head's anchors, against the network's input.

const anchorHeads = facts.heads.filter((head) => head.anchors.length);
const sizeText = (size) => dims(size.map(short));
const headColour = (i) => series(i + 1); // the first colour is for the labelled boxes

function anchorOutlines(room) {
  const [, height, width] = facts.input_shape;
  const sizes = [[width, height], ...anchorHeads.flatMap((head) => head.anchors)];
  const scale = Math.min(
    ...[room - 4, 230].map((side, i) => side / largest(sizes.map((size) => Math.abs(size[i])))),
  );
  const centred = ([w, h], kind, text) => {
    const [across, down] = [Math.abs(w * scale), Math.abs(h * scale)];
    return svg(
      "rect",
      { class: kind, x: (room - across) / 2, y: 122 - down / 2, width: across, height: down },
      tip(text),
    );
  };
  return drawing(
    room,
    244,
    "The anchors of each head",
    centred([width, height], "mark other pale", "the input"),
    anchorHeads.map((head, i) =>
      head.anchors.map((size) => centred(size, `stroke ${headColour(i)}`, sizeText(size))),
    ),
  );
}

function anchorsSection() {
  if (!anchorHeads.length) return null;
  const [, height, width] = facts.input_shape;
  return section(
    "anchors",
    "Anchors",
    block(
      null,
      faint(`Width \u00d7 height in pixels, on the ${dims([width, height])} input, which is grey.`),
      responsive(anchorOutlines),
      anchorHeads.map((head, i) =>
        html(
          "p",
          { class: `dot ${headColour(i)}` },
          layerLink(head.index, `layer ${head.index}`),
          `, stride ${pair(head.stride.map(short))}: ${head.anchors.map(sizeText).join(", ")}`,
        ),
      ),
    ),
  );
}
