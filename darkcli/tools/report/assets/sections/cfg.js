// The cfg's lines, with check's findings beside them.

const findingsByLine = grouped(
  facts.findings.filter((found) => found.in_cfg),
  (found) => found.line,
);
const layersByLine = new Map(facts.layers.map((layer) => [layer.line, layer.index]));

const lineLink = (line) =>
  line <= facts.lines.length ? link(`line-${line}`, `line ${line}`) : `line ${line}`;

const finding = (found, place) =>
  html(
    "p",
    { class: `finding ${found.severity}` },
    html("b", {}, found.severity, found.code && ` ${found.code}`),
    " ",
    place,
    found.message,
    found.hint && html("span", { class: "faint" }, ` (${found.hint})`),
  );

// A long line may break after a comma, and so never inside a number.
const codeLine = (text) =>
  html(
    "code",
    {},
    text.split(/(?<=,)/).map((part, i) => [i > 0 && html("wbr", {}), part]),
  );

// Lines `first` to `last`. Those of the whole cfg have addresses, and link to their layers.
function listing(first, last, linked) {
  return html(
    "div",
    { class: "listing" },
    facts.lines.slice(first - 1, last).map((text, i) => {
      const [line, found] = [first + i, findingsByLine.get(first + i)];
      const index = linked ? layersByLine.get(line) : undefined;
      const own = linked && { id: `line-${line}`, "data-with": `line-${line}`, tabindex: -1 };
      return html(
        "div",
        { class: found ? `line flagged ${found[0].severity}` : "line", ...own },
        html("span", { class: "number", "data-address": linked && `line-${line}` }, line),
        html(
          "div",
          {},
          codeLine(text),
          given(index) && layerLink(index, `layer ${index}`),
          found?.map((each) => finding(each)),
        ),
      );
    }),
  );
}

function findingCounts() {
  const counts = Object.entries(facts.finding_counts).filter(([, count]) => count);
  return counts.map(([severity, count]) => ({ severity, text: plural(count, severity) }));
}

function listedFinding(found) {
  if (!found.in_cfg || !found.line)
    return finding(found, `${found.file}${found.line ? `:${found.line}` : ""}: `);
  const source = facts.lines[found.line - 1];
  return filled(
    finding(found, [lineLink(found.line), ": "]),
    {},
    source && onPaper(codeLine(source)),
  );
}

function cfgSection() {
  choosable("line", {
    has: (line) => line - 1 in facts.lines,
    centred: true,
    panel: () => document.getElementById(`line-${choices.get("line").chosen}`),
  });
  const total = sum(Object.values(facts.finding_counts));
  return section(
    "cfg",
    "Cfg and findings",
    faint(
      `darkcli check finds ${
        findingCounts()
          .map((count) => count.text)
          .join(", ") || "nothing wrong"
      }`,
      facts.written_size && ", at the size that the cfg gives",
      ".",
      total > facts.findings.length && ` The gravest ${facts.findings.length} are shown.`,
      onPaper(
        ` The cfg's ${plural(facts.line_count, "line")} are not printed; they are in the page.`,
      ),
    ),
    total > 0 && roving("a", scroller("findings", facts.findings.map(listedFinding))),
    roving("a", scroller("tall framed on-screen", listing(1, facts.lines.length, true))),
    facts.line_count > facts.lines.length &&
      faint(
        onScreen(`The first ${whole(facts.lines.length)} of ${whole(facts.line_count)} lines.`),
      ),
  );
}
