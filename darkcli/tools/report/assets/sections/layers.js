// The table of layers, and the details of the chosen one.

const KINDS = [
  ["conv", "weights"],
  ["route", "route"],
  ["shortcut", "shortcut or gate"],
  ["pool", "pool or resize"],
  ["head", "head"],
  ["other", "other"],
];

function kindOf(layer) {
  if (layer.type === "softmax" || facts.heads.some((head) => head.index === layer.index))
    return "head";
  if (layer.type === "route") return "route";
  if (["shortcut", "sam", "scale_channels"].includes(layer.type)) return "shortcut";
  if (/pool|upsample|reorg/.test(layer.type)) return "pool";
  return layer.params ? "conv" : "other";
}

const layerName = (layer) => `${layer.index} [${layer.type}]`;
const layerLink = (index, text = String(index)) => link(`layer-${index}`, text);
const layerLinks = (indexes) => indexes.map((index, i) => [i > 0 && ", ", layerLink(index)]);

// The faults of each layer's weights, and the findings on its lines of the cfg.
const faultsByLayer = grouped(facts.faults, (fault) => fault.layer);
const findingsByLayer = grouped(
  facts.findings.filter((found) => found.in_cfg && found.line),
  (found) => facts.layers.findLastIndex((layer) => layer.line <= found.line),
);

const gravest = (faults = []) =>
  ["error", "warning"].find((severity) => faults.some((fault) => fault.severity === severity));
const troubleOf = ({ index }) =>
  gravest([...(faultsByLayer.get(index) ?? []), ...(findingsByLayer.get(index) ?? [])]);

function layerTable() {
  const headings = [">#", "type", "from", "kernel", ">C\u00d7H\u00d7W", ">parameters", ">FLOPs"];
  return table(
    headings,
    facts.layers.map((layer) => ({
      attributes: { "data-address": `layer-${layer.index}` },
      cells: [
        layer.index,
        [
          html("span", { class: `dot ${kindOf(layer)}` }, layer.type),
          troubleOf(layer) && badge(troubleOf(layer)),
        ],
        layer.sources.join() === String(layer.index - 1) ? "" : layer.sources.join(", "),
        layer.detail,
        dims(layer.output),
        layer.params ? whole(layer.params) : "",
        layer.flops ? compact(layer.flops) : "",
      ],
    })),
  );
}

function layerFacts(layer) {
  const { index } = layer;
  const users = facts.layers
    .filter((other) => other.sources.includes(index))
    .map((other) => other.index);
  const values = facts.picture?.activations[index];
  const entries = [
    ["output", dims(layer.output) + (layer.activation ? `, ${layer.activation}` : "")],
    ["reads", layer.sources.length ? layerLinks(layer.sources) : !index && "the input"],
    ["read by", users.length && layerLinks(users)],
    ["parameters", layer.params && `${whole(layer.params)} (${share(layer.params, facts.params)})`],
    ["FLOPs", layer.flops && `${whole(layer.flops)} (${share(layer.flops, facts.flops)})`],
    ["stride", `${pair(layer.stride.map(short))}; sees ${pair(layer.receptive_field)} pixels`],
    ["values", values && spreadText(values)],
  ].filter(([, value]) => value);
  return html(
    "dl",
    {},
    entries.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]),
  );
}

function layerDetails(layer) {
  const { index } = layer;
  const weights = facts.distributions[index];
  let end = Math.min((facts.layers[index + 1]?.line ?? Infinity) - 1, facts.lines.length);
  while (end > layer.line && /^\s*([#;]|$)/.test(facts.lines[end - 1]) && !findingsByLine.has(end))
    end -= 1;
  return [
    html("h2", { class: `dot ${kindOf(layer)}` }, `Layer ${layerName(layer)}`),
    faultsByLayer.get(index)?.map((fault) => finding(fault)),
    layerFacts(layer),
    layer.line <= end &&
      block(["In the cfg, from ", lineLink(layer.line)], listing(layer.line, end, false)),
    facts.picture?.maps[index] &&
      block("The channels that vary most", featureMaps(index), mapsKey([index])),
    weights &&
      block(
        facts.weights ? "Weights" : "Weights (random)",
        faint(spreadText(weights)),
        histogram(weights),
      ),
  ];
}

function layersSection() {
  const details = html("div", {
    id: "details",
    tabindex: -1,
    role: "region",
    "aria-label": "The chosen layer",
  });
  choosable("layer", {
    first: 0,
    has: (index) => index in facts.layers,
    show: (index) => refill(details, layerDetails(facts.layers[index])),
    panel: () => details,
    height: 280, // its facts and its first lines, so that a short window keeps most of the graph
  });
  const present = new Set([...facts.layers.map(kindOf), ...facts.layers.map(troubleOf)]);
  const keys = [...KINDS, ["error flag", "has an error"], ["warning flag", "has a warning"]];
  return section(
    "layers",
    "Layers",
    block(
      null,
      html(
        "header",
        {},
        faint(
          "Left to right in running order, top to bottom by grid size.",
          onScreen(" Click a layer for its details."),
        ),
        legend(keys.filter(([kind]) => present.has(kind.split(" ")[0]))),
      ),
      graph(),
    ),
    html(
      "div",
      { class: "split" },
      html("div", { id: "rows" }, roving("tbody tr", scroller("tall", layerTable()))),
      details,
    ),
  );
}
