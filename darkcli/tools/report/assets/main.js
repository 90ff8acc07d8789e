// The totals, and the page as a whole.

function totals() {
  const [gravest, ...others] = findingsText();
  const heads = facts.heads.length ? `, ${plural(facts.heads.length, "head")}` : "";
  const tiles = [
    ["Input", dims(facts.input_shape), "C\u00d7H\u00d7W"],
    ["Layers", whole(facts.layers.length),
      facts.classes === null ? "" : plural(facts.classes, "class", "classes") + heads],
    ["Parameters", compact(facts.params), whole(facts.params)],
    ["BFLOPs", facts.flops < 1e6 ? short(facts.flops / 1e9) : (facts.flops / 1e9).toFixed(3), whole(facts.flops)],
    ["Weights file", facts.weights_bytes, "float32"],
    ["Activations", facts.activation_bytes, `${facts.peak_activation_bytes} at once`],
    ["Check", html("a", { href: "#cfg" }, gravest ?? "no findings"), others.join(", ")],
  ];
  return html("div", { class: "totals" }, tiles.map(([name, value, more]) =>
    html("div", {}, html("small", {}, name), html("b", {}, value), html("small", {}, more))));
}

function classesSection() {
  if (!facts.names.length) return null;
  return section("classes", "Classes",
    facts.names.length < facts.classes && faint(`The first ${whole(facts.names.length)}.`),
    html("div", { class: "chips findings" }, facts.names.map((name, i) =>
      html("span", {}, html("span", { class: "faint" }, `${i} `), name))));
}

filled(document.body, {}, [
  html("header", {},
    html("div", {}, html("h1", {}, facts.cfg),
      faint(`${facts.weights ?? "random weights"}, in the ${facts.dialect} dialect`)),
    html("nav", {})),
  totals(),
  html("main", {}, layersSection(), pictureSection(), costsSection(), weightsSection(),
    html("div", { class: "columns" }, scheduleSection(), anchorsSection()),
    classesSection(), cfgSection()),
  html("footer", {}, `Written by darkcli ${facts.version}.`),
]);
filled(document.querySelector("nav"), {}, [...document.querySelectorAll("section")].map((part) =>
  html("a", { href: `#${part.id}` }, part.firstChild.textContent)));
listenForChoices();
choose(0);
