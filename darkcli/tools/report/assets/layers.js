// The table of layers, and the details of the chosen one.

function spreadText(found) {
  const broken = found.nan + found.inf ? `; ${whole(found.nan)} NaN, ${whole(found.inf)} infinite` : "";
  const range = `${short(found.min)} to ${short(found.max)}`;
  return `${range}, mean ${short(found.mean)}, std ${short(found.std)}${broken}`;
}

function layerTable() {
  const headings = [">#", "type", "from", "kernel", ">C\u00d7H\u00d7W", ">parameters", ">FLOPs"];
  return table(headings, facts.layers.map((layer) => ({
    attributes: { "data-layer": layer.index, tabindex: 0 },
    cells: [
      layer.index, html("span", { class: `dot ${kindOf(layer)}` }, layer.type),
      layer.sources.join() === String(layer.index - 1) ? "" : layer.sources.join(", "),
      layer.detail, dims(layer.output),
      layer.params ? whole(layer.params) : "", layer.flops ? compact(layer.flops) : "",
    ],
  })));
}

function details(layer) {
  const { index } = layer;
  const users = facts.layers.filter((other) => other.sources.includes(index)).map((l) => l.index);
  const [weights, values] = [facts.distributions[index], facts.picture?.activations[index]];
  const entries = [
    ["output", dims(layer.output) + (layer.activation ? `, ${layer.activation}` : "")],
    ["reads", layer.sources.length ? layer.sources.map((i) => layerLink(i)) : !index && "the input"],
    ["read by", users.length && users.map((i) => layerLink(i))],
    ["parameters", layer.params && `${whole(layer.params)} (${percent(layer.params, facts.params)})`],
    ["FLOPs", layer.flops && `${whole(layer.flops)} (${percent(layer.flops, facts.flops)})`],
    ["stride", `${pair(layer.stride)}; sees ${pair(layer.receptive_field)} pixels`],
    ["values", values && spreadText(values)],
  ].filter(([, value]) => value);
  let end = Math.min((facts.layers[index + 1]?.line ?? Infinity) - 1, facts.lines.length);
  while (end > layer.line && /^\s*([#;]|$)/.test(facts.lines[end - 1])) end -= 1;
  return [
    html("h2", { class: `dot ${kindOf(layer)}` }, `Layer ${layerName(layer)}`),
    html("dl", {}, entries.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)])),
    facts.picture?.maps[index] && [html("h3", {}, "The channels that vary most"), featureMaps(index)],
    weights && [
      html("h3", {}, facts.weights ? "Weights" : "Weights (random)"),
      faint(spreadText(weights)), histogram(weights),
    ],
    html("h3", {}, "In the cfg"),
    listing(layer.line, end, false),
  ];
}

function choose(index) {
  const mine = `[data-layer="${index}"]:not(a), [data-from="${index}"], [data-to="${index}"]`;
  for (const element of document.querySelectorAll(".chosen")) element.classList.remove("chosen");
  for (const element of document.querySelectorAll(mine)) element.classList.add("chosen");
  const panel = document.getElementById("details");
  panel.replaceChildren();
  filled(panel, {}, details(facts.layers[index]));
  const [box, row] = ["#rows", "#rows .chosen"].map((query) => document.querySelector(query));
  const offset = row.offsetTop - box.scrollTop;
  if (offset < 30 || offset > box.clientHeight - 30) box.scrollTop = row.offsetTop - box.clientHeight / 2;
}

function listenForChoices() {
  document.addEventListener("click", (event) => {
    const target = event.target.closest("[data-layer]");
    if (!target) return;
    event.preventDefault();
    const elsewhere = !target.closest("#layers");
    choose(Number(target.dataset.layer));
    if (elsewhere) document.getElementById("details").scrollIntoView({ block: "center" });
  });
  document.getElementById("rows").addEventListener("keydown", (event) => {
    const row = event.target.closest("tr");
    const next = {
      ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling, Enter: row,
    }[event.key];
    if (!next) return;
    event.preventDefault();
    choose(Number(next.dataset.layer));
    next.focus({ preventScroll: true });
  });
}

function layersSection() {
  const present = new Set(facts.layers.map(kindOf));
  return section("layers", "Layers",
    html("header", {},
      faint("Left to right in running order, top to bottom by grid size. Click a layer for its details."),
      legend(KINDS.filter(([kind]) => present.has(kind)))),
    graph(),
    html("div", { class: "split" },
      html("div", { id: "rows" }, layerTable()),
      html("div", { id: "details", "aria-live": "polite" })));
}
