// The spread of the weights, in all layers and in one.

function spreadText(found) {
  const broken =
    found.nan + found.inf ? `; ${whole(found.nan)} NaN, ${whole(found.inf)} infinite` : "";
  return `${short(found.min)} to ${short(found.max)}, mean ${short(found.mean)}, std ${short(found.std)}${broken}`;
}

function histogram({ histogram: counts, min, max }) {
  return responsive((width) => {
    const [most, step] = [largest(counts) || 1, width / counts.length];
    const bars = counts.map((count, i) => {
      const height = 60 * Math.sqrt(count / most);
      return svg(
        "rect",
        { class: "mark", x: step * i, y: 62 - height, width: step - 1, height },
        tip(plural(count, "weight")),
      );
    });
    return drawing(
      width,
      78,
      "A histogram of the weights",
      bars,
      rule(0, 62, width, 62),
      label(0, 75, short(min), "start"),
      label(width, 75, short(max)),
      label(width / 2, 75, "height: root of the count", "middle"),
    );
  });
}

function weightSpread() {
  const peak = (found) => Math.max(-found.min, found.max);
  const sizes = Object.values(facts.distributions)
    .flatMap((d) => [d.std, peak(d)])
    .filter((n) => n > 0);
  const top = sizes.length ? Math.ceil(Math.log10(largest(sizes))) : 0;
  const bottom = clamped(Math.floor(Math.log10(smallest(sizes)) - 0.2), top - 8, top - 1);
  const y = (size) => 10 + (130 * (top - Math.max(Math.log10(size), bottom))) / (top - bottom);
  const powers = Array.from({ length: top - bottom + 1 }, (_, i) => 10 ** (top - i));
  return lanes({
    height: 146,
    about: "The spread of each layer's weights",
    levels: powers.map((size) => ({
      y: y(size),
      text: size < 1e-4 || size > 1e5 ? size.toExponential(0) : short(size),
    })),
    tooltip: ({ index }) =>
      [
        index in facts.distributions ? spreadText(facts.distributions[index]) : "",
        ...(faultsByLayer.get(index) ?? []).map((fault) => fault.message),
      ].join("\n"),
    draw: ({ bar }) => ({
      marks(layer) {
        const [found, severity] = [
          facts.distributions[layer.index],
          gravest(faultsByLayer.get(layer.index)),
        ];
        if (severity) return bar(layer, 10, 140, severity);
        return found && [bar(layer, y(peak(found)), 140, "pale"), bar(layer, y(found.std), 140)];
      },
    }),
  });
}

function weightsSection() {
  if (!Object.keys(facts.distributions).length) return null;
  const has = (severity) => facts.faults.some((fault) => fault.severity === severity);
  const origin = facts.weights
    ? faint(
        `${facts.weights} has seen ${plural(facts.seen, "image")}, or ${plural(facts.iterations, "iteration")}.`,
      )
    : notice("warning", "These weights are random, so their values mean nothing.");
  return section(
    "weights",
    "Weights",
    block(
      null,
      html(
        "header",
        {},
        origin,
        legend([
          ["conv", "standard deviation"],
          ["conv pale", "largest magnitude"],
          has("error") && ["error", "NaN, infinity or a negative variance"],
          has("warning") && ["warning", "all zero"],
        ]),
      ),
      weightSpread(),
    ),
  );
}
