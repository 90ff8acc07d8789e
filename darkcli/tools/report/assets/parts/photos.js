// A picture with boxes on it, whose labels keep clear of each other.

// A box is {corners, text, colour}, with corners as fractions; it may have a `kind`, and an
// `address` or a `number`, or be `unlabelled`. The first get the best places for their labels.
function photo(image, [width, height], about, boxes, tallest = 520) {
  const area = ({ corners: [x1, y1, x2, y2] }) => (x2 - x1) * (y2 - y1);
  const common = (box) => ({
    "data-address": box.address,
    "data-number": box.number,
    title: box.text,
  });
  const outlines = [...boxes]
    .sort((a, b) => area(b) - area(a))
    .map((box) => {
      // small ones on top
      const [x1, y1, x2, y2] = box.corners.map((n) => 100 * n);
      const place = `left:${x1}%;top:${y1}%;width:${x2 - x1}%;height:${y2 - y1}%`;
      return html("span", {
        class: `box ${box.kind ?? ""}`,
        style: `${place};${tint(box.colour)}`,
        ...common(box),
      });
    });
  const labelled = boxes.filter((box) => !box.unlabelled);
  const tags = labelled.map((box) =>
    html(
      "span",
      { class: `tag ${box.kind ?? ""}`, style: tint(box.colour), ...common(box) },
      box.text,
    ),
  );
  const shape = `aspect-ratio:${width}/${height};max-width:${Math.max(60, (tallest * width) / height)}px`;
  const frame = html(
    "span",
    { class: "photo", style: shape },
    html("img", { src: image, alt: about }),
    outlines,
    tags,
  );
  return whenSized(frame, () => placeTags(frame, tags, labelled));
}

// Each takes the first free place at a corner of its box. One that finds none is left out.
function placeTags(frame, tags, boxes) {
  const { width, height } = frame.getBoundingClientRect();
  const sizes = tags.map((tag) => tag.getBoundingClientRect());
  const taken = [];
  tags.forEach((tag, i) => {
    const { width: w, height: h } = sizes[i];
    const [x1, y1, x2, y2] = boxes[i].corners.map((n, axis) => n * (axis % 2 ? height : width));
    const places = [y1 - h, y2, y1, y2 - h].flatMap((top) =>
      [x1, x2 - w].map((left) => ({ x: clamped(left, 0, width - w), y: top, w })),
    );
    const free = places.find(
      ({ x, y }) =>
        y >= 0 &&
        y + h <= height &&
        taken.every(
          (other) => x >= other.x + other.w || other.x >= x + w || Math.abs(y - other.y) >= h,
        ),
    );
    tag.style.visibility = free ? "visible" : "hidden";
    if (!free) return;
    taken.push(free);
    Object.assign(tag.style, {
      left: `${(100 * free.x) / width}%`,
      top: `${(100 * free.y) / height}%`,
    });
  });
}
