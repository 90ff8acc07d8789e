// Drawings with one lane for each layer, so that the graph, the costs and the weights line up.

const AXIS = 72; // pixels for the labels on the left, which stay while the lanes scroll
const THINNEST_LANE = 6; // that can still be clicked. On paper every lane must fit, however thin.

// Each of `levels` is a height, with a label on the left or a rule or both. `draw(lane)` gives what
// lies `behind` the lanes, and `marks(layer)` for the inside of one. A lane can be clicked.
function lanes({ height, about, levels, draw, tooltip }) {
  return responsive((room) => {
    const count = facts.layers.length;
    const width = Math.max((room - AXIS - 20) / count, printing ? 0 : THINNEST_LANE);
    const middle = (index) => 10 + width * (index + 0.5);
    const thick = Math.min(0.72 * width, 28);
    const bar = (layer, top, bottom, kind = "") =>
      svg("rect", {
        class: `mark ${kind}`,
        x: middle(layer.index) - thick / 2,
        y: top,
        width: thick,
        height: bottom - top,
      });
    const { behind, marks } = draw({ width, middle, bar });
    const every = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((n) => n * width >= 36) ?? 2000;
    const end = Math.round(width * count + 20);
    const picture = drawing(
      end,
      height + 16,
      about,
      levels.map(({ y, ruled = true }) => ruled && rule(0, y, end, y)),
      behind,
      facts.layers.map((layer) =>
        svg(
          "g",
          { "data-address": `layer-${layer.index}`, class: kindOf(layer) },
          tip(`${layerName(layer)} ${tooltip(layer)}`),
          svg("rect", { class: "lane", x: middle(layer.index) - width / 2, y: 0, width, height }),
          marks(layer),
        ),
      ),
      facts.layers.map(
        ({ index }) => index % every === 0 && label(middle(index), height + 12, index, "middle"),
      ),
    );
    const axis = drawing(
      AXIS,
      height + 16,
      "Its scale",
      levels.map(({ y, text }) => text && label(AXIS - 4, y + 4, text)),
    );
    const box = scroller("", picture);
    box.querySelector(".port").tabIndex = -1; // the table of layers is the way there by keyboard
    return html("div", { class: "lanes" }, axis, box);
  });
}

function edge(source, layer, middle, level) {
  const [x1, y1, x2, y2] = [middle(source.index), level(source), middle(layer.index), level(layer)];
  const direct = layer.index - source.index === 1;
  const kind = direct ? "other" : kindOf(layer);
  const reach = Math.min(8 + 2.6 * Math.sqrt(x2 - x1), 30) * (kind === "route" ? -1 : 1);
  const d = direct
    ? `M${x1} ${y1}L${x2} ${y2}`
    : `M${x1} ${y1}C${x1} ${y1 + reach} ${x2} ${y2 + reach} ${x2} ${y2}`;
  return svg("path", {
    class: `edge ${kind}`,
    d,
    "data-with": `layer-${source.index} layer-${layer.index}`,
  });
}

// A triangle over a faulty layer, pointing down at `y`.
const flag = (x, y, severity) =>
  svg("path", { class: `mark flag ${severity}`, d: `M${x} ${y}l-6 -10h12z` });

function graph() {
  const grid = (layer) => dims(layer.output.slice(1));
  const cells = (layer) => layer.output[1] * layer.output[2];
  const grids = [...new Set([...facts.layers].sort((a, b) => cells(b) - cells(a)).map(grid))];
  const step = clamped(300 / grids.length, 14, 34);
  const level = (layer) => 28 + step * grids.indexOf(grid(layer));
  const costs = [
    ["flops", "FLOPs"],
    ["params", "parameters"],
  ].map(([key, name], i) => ({
    key,
    name,
    floor: 28 + step * (grids.length - 1) + 20 + 58 * (i + 1),
    most: largest(facts.layers.map((layer) => layer[key])),
  }));
  return lanes({
    height: costs[1].floor + 6,
    about: "The layer graph, and each layer's costs",
    levels: [
      ...grids.map((text, i) => ({ y: 28 + step * i, text })),
      ...costs.flatMap(({ name, floor, most }) => [
        { y: floor - 24, text: name, ruled: false },
        { y: floor - 10, text: `to ${compact(most)}`, ruled: false },
        { y: floor },
      ]),
    ],
    tooltip: (layer) =>
      `${dims(layer.output)}, ${compact(layer.flops)} FLOPs, ${compact(layer.params)} parameters`,
    draw: ({ width, middle, bar }) => ({
      behind: facts.layers.map((layer) =>
        layer.sources.map((i) => edge(facts.layers[i], layer, middle, level)),
      ),
      marks: (layer) => [
        svg("circle", {
          class: "mark",
          cx: middle(layer.index),
          cy: level(layer),
          r: kindOf(layer) === "head" ? clamped(0.7 * width, 3.5, 9) : Math.min(0.42 * width, 6),
        }),
        troubleOf(layer) && flag(middle(layer.index), level(layer) - 10, troubleOf(layer)),
        costs.map(
          ({ key, floor, most }) =>
            layer[key] > 0 && bar(layer, floor - Math.max(1, (44 * layer[key]) / most), floor),
        ),
      ],
    }),
  });
}
