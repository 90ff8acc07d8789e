// Drawings with one lane for each layer, so that the graph and the costs line up.

const MARGIN = 74;
const LANE = Math.max(5, 1110 / facts.layers.length);
const BAR = Math.min(LANE * 0.72, 28);
const WIDTH = MARGIN + LANE * facts.layers.length + 10;
const middle = (index) => MARGIN + LANE * (index + 0.5);

// `marks(layer)` draws inside the layer's lane, which can be clicked and has a tooltip.
function lanes(height, about, behind, marks, tip) {
  const every = [1, 2, 5, 10, 20].find((n) => n * LANE >= 36);
  const picture = drawing(WIDTH, height + 16, about, behind, facts.layers.map((layer) =>
    svg("g", { "data-layer": layer.index, class: kindOf(layer) },
      svg("title", {}, `${layerName(layer)} ${tip(layer)}`),
      svg("rect", { class: "lane", x: MARGIN + LANE * layer.index, y: 0, width: LANE, height }),
      marks(layer),
      layer.index % every === 0 && label(middle(layer.index), height + 12, layer.index, "middle"))));
  picture.style.minWidth = `${0.75 * WIDTH}px`;
  return html("div", { class: "wide" }, picture);
}

const bar = (layer, top, bottom, extra = "") =>
  svg("rect", {
    class: `mark ${extra}`, x: middle(layer.index) - BAR / 2, y: top, width: BAR, height: bottom - top,
  });

function edge(source, layer, level) {
  const [x1, y1, x2, y2] = [middle(source.index), level(source), middle(layer.index), level(layer)];
  const direct = layer.index - source.index === 1;
  const kind = direct ? "other" : kindOf(layer);
  const reach = Math.min(8 + 2.6 * Math.sqrt(x2 - x1), 34) * (kind === "route" ? -1 : 1);
  const d = direct ? `M${x1} ${y1}L${x2} ${y2}`
    : `M${x1} ${y1}C${x1} ${y1 + reach} ${x2} ${y2 + reach} ${x2} ${y2}`;
  return svg("path", { class: `edge ${kind}`, d, "data-from": source.index, "data-to": layer.index });
}

function graph() {
  const grid = (layer) => dims(layer.output.slice(1));
  const cells = (layer) => layer.output[1] * layer.output[2];
  const grids = [...new Set([...facts.layers].sort((a, b) => cells(b) - cells(a)).map(grid))];
  const step = Math.max(16, Math.min(42, 340 / grids.length));
  const level = (layer) => 32 + step * grids.indexOf(grid(layer));
  const costs = [["flops", "FLOPs"], ["params", "parameters"]].map(([key, name], i) => ({
    key, name,
    floor: 32 + step * (grids.length - 1) + 26 + 66 * (i + 1),
    most: largest(facts.layers.map((layer) => layer[key])),
  }));
  const behind = [
    grids.map((name, i) =>
      [rule(MARGIN, 32 + step * i, WIDTH, 32 + step * i), label(MARGIN - 8, 36 + step * i, name)]),
    costs.map(({ name, floor, most }) => [
      rule(MARGIN, floor, WIDTH, floor), label(MARGIN - 8, floor - 2, name),
      label(MARGIN - 8, floor - 44, compact(most)),
    ]),
    facts.layers.map((layer) => layer.sources.map((i) => edge(facts.layers[i], layer, level))),
  ];
  const radius = Math.min(LANE * 0.42, 6);
  const marks = (layer) => [
    svg("circle", {
      class: "mark", cx: middle(layer.index), cy: level(layer),
      r: radius * (kindOf(layer) === "head" ? 1.6 : 1),
    }),
    costs.map(({ key, floor, most }) =>
      layer[key] > 0 && bar(layer, floor - Math.max(1, (52 * layer[key]) / most), floor)),
  ];
  const tip = (layer) =>
    `${dims(layer.output)}, ${compact(layer.flops)} FLOPs, ${compact(layer.params)} parameters`;
  return lanes(costs[1].floor + 2, "The layer graph, and each layer's costs", behind, marks, tip);
}

function weightSpread() {
  const peak = (found) => Math.max(-found.min, found.max);
  const sizes = Object.values(facts.distributions).flatMap((d) => [d.std, peak(d)]).filter((n) => n > 0);
  if (!sizes.length) return faint("No layer has weights that are finite and not zero.");
  const top = Math.ceil(Math.log10(largest(sizes)));
  const bottom = Math.max(Math.floor(Math.log10(smallest(sizes)) - 0.2), top - 8);
  const y = (size) => 10 + (130 * (top - Math.max(Math.log10(size), bottom))) / (top - bottom);
  const behind = Array.from({ length: top - bottom + 1 }, (_, i) => 10 ** (top - i)).map((size) =>
    [rule(MARGIN, y(size), WIDTH, y(size)), label(MARGIN - 8, y(size) + 4, short(size))]);
  const marks = (layer) => {
    const found = facts.distributions[layer.index];
    if (found && (found.nan || found.inf)) return bar(layer, 10, 140, "error");
    return found && [bar(layer, y(peak(found)), 140, "pale"), bar(layer, y(found.std), 140)];
  };
  const tip = (layer) =>
    (layer.index in facts.distributions ? spreadText(facts.distributions[layer.index]) : "");
  return lanes(142, "The spread of each layer's weights", behind, marks, tip);
}
