// Where the FLOPs and the parameters are.

function costTable(title, keyOf) {
  const rows = [
    ...grouped(
      facts.layers.filter((layer) => layer.flops + layer.params),
      keyOf,
    ),
  ];
  const cells = (layers, key) => {
    const total = sum(layers.map((layer) => layer[key]));
    return [share(total, facts[key]), meter(total / facts[key])];
  };
  return block(
    `By ${title}`,
    scroller(
      "",
      table(
        [title, ">FLOPs", "", ">parameters", ""],
        rows.map(([name, layers]) => ({
          cells: [name, ...cells(layers, "flops"), ...cells(layers, "params")],
        })),
      ),
    ),
  );
}

// Layers that cost the same share a row, so that none of them is left out.
function costliest(key, title) {
  const equals = [
    ...grouped(
      facts.layers.filter((layer) => layer[key]),
      (layer) => layer[key],
    ),
  ];
  const rows = equals
    .sort(([a], [b]) => b - a)
    .slice(0, 5)
    .map(([cost, layers]) => ({
      cells: [
        html("span", { class: "wraps" }, layerLinks(layers.map((layer) => layer.index))),
        layers.length,
        compact(cost),
        share(cost * layers.length, facts[key]),
      ],
    }));
  return block(
    title,
    roving("a", scroller("", table(["layers", ">count", ">each", ">together"], rows))),
  );
}

function costsSection() {
  if (!facts.flops && !facts.params) return null;
  const sort = (layer) =>
    layer.type === "convolutional" ? `conv ${layer.detail.split(/[/ ]/)[0]}` : layer.type;
  return section(
    "costs",
    "Costs",
    columns(
      costTable("grid", (layer) => dims(layer.output.slice(1))),
      costTable("type", sort),
    ),
    columns(costliest("flops", "Most FLOPs"), costliest("params", "Most parameters")),
  );
}
