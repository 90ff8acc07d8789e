// The cfg's lines, with check's findings beside them.

const MOST_PLACES = 20; // that are named for the repeats of one finding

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
        { class: found ? `line flagged ${gravest(found) ?? "note"}` : "line", ...own },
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

function placeOf({ in_cfg: inCfg, file, line }) {
  if (inCfg && line) return lineLink(line);
  return line ? `${file}:${line}` : file;
}

// The first finding of a group speaks for all, and the others give their places.
function listedGroup([first, ...repeats]) {
  const named = repeats.slice(0, Math.min(MOST_PLACES, first.places - 1));
  const more = first.places - 1 - named.length;
  const source = first.in_cfg && facts.lines[first.line - 1];
  const places = [...named.map(placeOf), more > 0 && plural(more, "other place")].filter(given);
  return filled(finding(first, [placeOf(first), ": "]), {}, [
    source ? onPaper(codeLine(source)) : null,
    places.length > 0 &&
      html(
        "span",
        { class: "also faint" },
        "Also at ",
        places.map((place, i) => [i > 0 && ", ", place]),
        ".",
      ),
  ]);
}

const listedFindings = (findings) =>
  [...grouped(findings, (found) => found.group).values()].map(listedGroup);

function cfgSection() {
  choosable("line", {
    has: (line) => line - 1 in facts.lines,
    centred: true,
    panel: () => document.getElementById(`line-${choices.get("line").chosen}`),
  });
  if (facts.verdict) return filled(section("cfg", "Cfg", cfgLines()), { class: "on-screen" }, []);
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
    total > 0 && roving("a", scroller("findings", listedFindings(facts.findings))),
    cfgLines(),
  );
}

function cfgLines() {
  return [
    roving("a", scroller("tall framed on-screen", listing(1, facts.lines.length, true))),
    facts.line_count > facts.lines.length &&
      faint(
        onScreen(`The first ${whole(facts.lines.length)} of ${whole(facts.line_count)} lines.`),
      ),
  ];
}
