// What `darkcli inspect` says of a project's folder: how it stands, its faults, and what to do next.

// The steps say how to fix errors and warnings, so only notes keep their hints.
function verdictFaults(severity) {
  const total = sum(Object.values(facts.finding_counts));
  const findings = facts.findings.map((found) =>
    found.severity === "note" ? found : { ...found, hint: null },
  );
  return (
    total > 0 && [
      html("h3", {}, severity === "good" ? "Notes" : "Faults"),
      total > findings.length &&
        faint(`The gravest ${findings.length} of ${whole(total)} are shown.`),
      roving("a", scroller("findings", listedFindings(findings))),
    ]
  );
}

function nextStep({ why, command, lists_fixes: listsFixes }) {
  if (listsFixes && facts.fixes) {
    const proposed = `The model proposes ${plural(facts.fixes.count, "fix", "fixes")} of labels. `;
    return html("li", {}, proposed, link("fixes", "Accept or reject each below."));
  }
  return html("li", {}, why, command && commandLine(command));
}

function verdictSection() {
  if (!facts.verdict) return null;
  const { text, facts: about, steps } = facts.verdict;
  const severity = ["error", "warning"].find((kind) => facts.finding_counts[kind]) ?? "good";
  const hasStandIn = steps.some(({ command }) => / PATH\b/.test(command));
  return section(
    "verdict",
    "Verdict",
    html("p", { class: `lead-line ${severity}` }, `${text[0].toUpperCase()}${text.slice(1)}.`),
    html(
      "dl",
      { class: "about" },
      about.map(([name, said]) => [html("dt", {}, name), html("dd", {}, said)]),
    ),
    verdictFaults(severity),
    steps.length > 0 && [
      html("h3", {}, "Next steps"),
      faint(
        "The most valuable first. The commands run in the project's folder",
        hasStandIn ? ", with your own folder for PATH." : ".",
      ),
      html("ol", { class: "steps" }, steps.map(nextStep)),
    ],
  );
}
