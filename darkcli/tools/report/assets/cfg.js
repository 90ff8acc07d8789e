// The cfg's lines, with check's findings beside them.

const findingsByLine = new Map();
for (const found of facts.findings.filter((each) => each.in_cfg)) {
  findingsByLine.set(found.line, [...(findingsByLine.get(found.line) ?? []), found]);
}
const layersByLine = new Map(facts.layers.map((layer) => [layer.line, layer.index]));

const finding = (found, place) =>
  html("p", { class: `finding ${found.severity}` },
    html("b", {}, `${found.severity} ${found.code} `), place, found.message,
    found.hint && html("span", { class: "faint" }, ` (${found.hint})`));

// Lines `first` to `last`. Those of the whole cfg have anchors, and link to their layers.
function listing(first, last, linked) {
  return html("div", { class: "listing" }, facts.lines.slice(first - 1, last).map((text, i) => {
    const [line, found] = [first + i, findingsByLine.get(first + i)];
    const index = linked ? layersByLine.get(line) : undefined;
    return html("div", { class: found ? "line flagged" : "line", ...(linked && { id: `line-${line}` }) },
      html("span", {}, line), html("code", {}, text),
      html("div", {}, index !== undefined && layerLink(index, `layer ${index}`),
        found?.map((each) => finding(each))));
  }));
}

function findingsText() {
  const counts = Object.entries(facts.finding_counts).filter(([, count]) => count);
  return counts.map(([severity, count]) => plural(count, severity));
}

function cfgSection() {
  const total = Object.values(facts.finding_counts).reduce((a, b) => a + b);
  const place = (found) => (found.in_cfg && found.line
    ? [html("a", { href: `#line-${found.line}` }, `line ${found.line}`), ": "]
    : `${found.file}${found.line ? `:${found.line}` : ""}: `);
  return section("cfg", "Cfg and findings",
    faint(`darkcli check finds ${findingsText().join(", ") || "nothing wrong"}.`,
      total > facts.findings.length && ` The gravest ${facts.findings.length} are shown.`),
    html("div", { class: "findings" }, facts.findings.map((found) => finding(found, place(found)))),
    listing(1, facts.lines.length, true),
    facts.line_count > facts.lines.length
      && faint(`The first ${whole(facts.lines.length)} of ${whole(facts.line_count)} lines.`));
}
