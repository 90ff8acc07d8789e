// Costs, weights, the learning rate and the anchors.

function histogram({ histogram: counts, min, max }) {
  const [most, step] = [largest(counts) || 1, 400 / counts.length];
  const bars = counts.map((count, i) => {
    const height = 60 * Math.sqrt(count / most);
    return svg("rect", { class: "mark", x: step * i, y: 62 - height, width: step - 1, height },
      svg("title", {}, plural(count, "weight")));
  });
  return drawing(400, 78, "A histogram of the weights", bars, rule(0, 62, 400, 62),
    label(0, 75, short(min), "start"), label(400, 75, short(max)),
    label(200, 75, "height is the square root of the count", "middle"));
}

function costTable(title, keyOf) {
  const groups = new Map();
  for (const layer of facts.layers) {
    const sums = groups.get(keyOf(layer)) ?? { flops: 0, params: 0 };
    groups.set(keyOf(layer), { flops: sums.flops + layer.flops, params: sums.params + layer.params });
  }
  const rows = [...groups].filter(([, sums]) => sums.flops + sums.params > 0).map(([name, sums]) => ({
    cells: [name, ...["flops", "params"].flatMap((key) =>
      [percent(sums[key], facts[key]), meter(sums[key] / facts[key])])],
  }));
  return html("div", { class: "wide" }, table([title, ">FLOPs", "", ">parameters", ""], rows));
}

function costliest(key, title) {
  const layers = facts.layers.filter((layer) => layer[key]).sort((a, b) => b[key] - a[key]).slice(0, 5);
  return html("div", { class: "wide" }, html("h3", {}, title),
    table(["layer", ">C\u00d7H\u00d7W", ">count", ">share"], layers.map((layer) => ({
      attributes: { "data-layer": layer.index },
      cells: [layerName(layer), dims(layer.output), compact(layer[key]), percent(layer[key], facts[key])],
    }))));
}

function costsSection() {
  const sort = (layer) => (layer.type === "convolutional" ? `conv ${layer.detail.split(/[/ ]/)[0]}` : layer.type);
  return section("costs", "Costs",
    html("div", { class: "columns" },
      costTable("by grid", (layer) => dims(layer.output.slice(1))), costTable("by type", sort)),
    html("div", { class: "columns" },
      costliest("flops", "Most FLOPs"), costliest("params", "Most parameters")));
}

function weightsSection() {
  const origin = facts.weights
    ? faint(`${facts.weights} has seen ${plural(facts.seen, "image")}, or ${plural(facts.iterations, "iteration")}.`)
    : html("p", { class: "warning" }, "These weights are random, so their values mean nothing.");
  return section("weights", "Weights", origin,
    faint("Solid bars are standard deviations and pale ones the largest magnitudes, on a log scale; "
      + "red marks NaN or infinity. Click a layer for its histogram."),
    weightSpread());
}

function scheduleSection() {
  const { schedule, policy, max_batches: end, burn_in: warm, batch } = facts.training;
  if (!schedule.length) {
    return section("training", "Learning rate", faint("The cfg sets no training run that can be drawn."));
  }
  const most = largest(schedule.map(([, rate]) => rate));
  const least = Math.min(0, smallest(schedule.map(([, rate]) => rate)));
  const x = (t) => 60 + (490 * t) / end;
  const y = (rate) => 270 - (250 * (rate - least)) / (most - least || 1);
  const quarters = [0, 0.25, 0.5, 0.75, 1];
  const reached = facts.weights && facts.iterations > 0 && facts.iterations <= end;
  const at = x(facts.iterations);
  return section("training", "Learning rate",
    faint(`policy=${policy}${policy === "random" ? " (its mean)" : ""}: ${plural(end, "iteration")} of `
      + plural(batch, "image") + (warm > 0 ? `, the first ${whole(warm)} warming up.` : ".")),
    drawing(580, 296, "The learning rate by iteration",
      quarters.map((q) => least + q * (most - least)).map((rate) =>
        [rule(60, y(rate), 550, y(rate)), label(54, y(rate) + 4, short(rate))]),
      quarters.map((q) => label(x(q * end), 288, whole(Math.round(q * end)), "middle")),
      svg("polyline", { class: "stroke", points: schedule.map(([t, r]) => `${x(t)},${y(r)}`).join(" ") }),
      reached && [
        svg("path", { class: "edge head", d: `M${at} 16V270` }),
        label(at, 11, "these weights", at > 480 ? "end" : "middle"),
      ]));
}

function anchorsSection() {
  const heads = facts.heads.filter((head) => head.anchors.length);
  if (!heads.length) return null;
  const [, height, width] = facts.input_shape;
  const sizes = [[width, height], ...heads.flatMap((head) => head.anchors)];
  const scale = Math.min(...[560, 240].map((room, i) => room / largest(sizes.map((size) => size[i]))));
  const centred = ([w, h], kind, tip) => {
    const [across, down] = [Math.abs(w * scale), Math.abs(h * scale)];
    return svg("rect", { class: kind, x: 290 - across / 2, y: 125 - down / 2, width: across, height: down },
      svg("title", {}, tip));
  };
  const colour = (i) => KINDS[i % KINDS.length][0];
  const text = (size) => dims(size.map(short));
  return section("anchors", "Anchors",
    faint(`Width \u00d7 height in pixels, on the ${dims([width, height])} input.`),
    drawing(580, 250, "The anchors of each head", centred([width, height], "mark other pale", "the input"),
      heads.map((head, i) => head.anchors.map((size) => centred(size, `stroke ${colour(i)}`, text(size))))),
    heads.map((head, i) => html("p", { class: `dot ${colour(i)}` },
      layerLink(head.index, `layer ${head.index}`),
      `, stride ${pair(head.stride)}: ${head.anchors.map(text).join(", ")}`)));
}
