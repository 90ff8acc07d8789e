// Proposed fixes of labels, to accept or reject, and to save as the file of `dataset --apply`.

const [NOW, PROPOSED, NEIGHBOUR] = [
  [255, 170, 40],
  [60, 230, 130],
  [255, 255, 255],
];
const FIX_KEYS = { a: "accepted", r: "rejected", u: null };
const PRINTED_FIXES = 12;

// The browser keeps the decisions. It may refuse, as in a notebook; they then last until a reload.
function storedDecision(fix) {
  try {
    return localStorage.getItem(`darkcli-fix-${fix.id}`);
  } catch {
    return null;
  }
}

function storeDecision(fix) {
  try {
    if (fix.decision) localStorage.setItem(`darkcli-fix-${fix.id}`, fix.decision);
    else localStorage.removeItem(`darkcli-fix-${fix.id}`);
    return true;
  } catch {
    return false;
  }
}

function fixTitle({ action, name, old_name: oldName }) {
  const [own, old] = [name, oldName].map((text) => html("b", {}, text));
  return {
    add: ["Add ", own],
    relabel: ["Change ", old, " to ", own],
    move: ["Move the box of ", own],
    drop: ["Drop a repeat of ", own],
  }[action];
}

// The crop twice: with the labels as they are, and as they would be.
function beforeAndAfter(fix, { large = false } = {}) {
  const isRepeat = fix.action === "drop";
  const old = fix.old_box && {
    corners: fix.old_box,
    text: fix.old_name,
    colour: NOW,
    kind: isRepeat ? "dropped" : "",
  };
  const proposed = { corners: fix.box, text: fix.name, colour: PROPOSED };
  const twin = isRepeat && { ...proposed, colour: NOW };
  const neighbours = fix.neighbours.map((box) => ({
    ...box,
    colour: NEIGHBOUR,
    kind: "neighbour",
    unlabelled: !large,
  }));
  const side = (caption, boxes) =>
    html(
      "span",
      {},
      html("span", { class: "faint" }, caption),
      judgedPhoto(
        { ...fix, name: `${fix.picture}, ${caption}` },
        [...boxes.filter(given), ...neighbours],
        large ? Math.max(200, innerHeight - 170) : 220,
      ),
    );
  const now = { add: "now: no label", drop: "now: two labels" }[fix.action] ?? "now";
  return html("span", { class: "pair" }, side(now, [old, twin]), side("proposed", [proposed]));
}

function fixCard(fix, decide) {
  const choice = (decision, text, kind) =>
    on(
      "click",
      () => decide(fix, fix.decision === decision ? null : decision),
      html("button", { class: `action ${kind}`, "data-decision": decision, tabindex: -1 }, text),
    );
  const crops = enlargeable(fix.picture, beforeAndAfter(fix), () => [
    html("p", {}, fixTitle(fix)),
    beforeAndAfter(fix, { large: true }),
  ]);
  crops.tabIndex = -1;
  const measure = fix.action === "drop" ? "IoU" : "confidence";
  return html(
    "article",
    { class: "fix" },
    html("p", {}, fixTitle(fix), html("span", { class: "decision" })),
    faint(`${fix.picture}, ${measure} ${fixed(fix.confidence, 2)}`),
    crops,
    html(
      "div",
      { class: "choices on-screen" },
      choice("accepted", "Accept", "good"),
      choice("rejected", "Reject", "error"),
    ),
  );
}

function showDecision({ card, decision }) {
  const kind = { accepted: "good", rejected: "error" }[decision];
  card.className = `fix ${kind ?? ""}`;
  refill(card.querySelector(".decision"), decision && badge(kind, decision));
  for (const button of all("[data-decision]", card)) {
    button.ariaPressed = button.dataset.decision === decision;
  }
}

function saveFixes(accepted) {
  const lines = [facts.fixes.header, ...accepted.map((fix) => fix.line)];
  const file = new Blob(["\ufeff", ...lines.map((line) => `${line}\r\n`)], { type: "text/csv" });
  html("a", { href: URL.createObjectURL(file), download: "fixes.csv" }).click();
}

function howToApply() {
  const { command, beside, in_project: inProject, stand_ins: standIns } = facts.fixes;
  const folder = inProject ? "the project's folder" : "the pictures' folder";
  return [
    faint(
      `To write a new project with the accepted fixes, put fixes.csv `,
      beside ? `beside ${beside}` : `in ${folder}`,
      " and run this there",
      standIns.length > 0 && `, with your own path for ${standIns.join(" and ")}`,
      ":",
    ),
    commandLine(command),
  ];
}

function fixesSection() {
  if (!facts.fixes) return null;
  const { shown, count } = facts.fixes;
  const decided = (decision) => shown.filter((fix) => fix.decision === decision);
  const tally = html("span", { role: "status" });
  const save = html("button", { class: "action on-screen" }, "Save fixes.csv");
  on("click", () => saveFixes(decided("accepted")), save);

  function showTally(remark) {
    const [accepted, rejected, open] = ["accepted", "rejected", null].map((d) => decided(d).length);
    refill(tally, `${accepted} accepted, ${rejected} rejected, ${open} undecided.`, remark);
    save.disabled = !accepted;
  }

  function decide(fix, decision) {
    fix.decision = decision;
    const stored = storeDecision(fix);
    showDecision(fix);
    showTally(!stored && " This browser will forget them at a reload.");
    fix.card.focus({ preventScroll: true });
  }

  function onKey(event, fix, next) {
    const key = event.key.toLowerCase();
    if (event.altKey || event.ctrlKey || event.metaKey || event.repeat) return;
    if (key in FIX_KEYS) {
      decide(fix, FIX_KEYS[key]);
      if (fix.decision && next) stepTo(next.card);
    } else if (key === "enter" && event.target === fix.card) {
      event.preventDefault();
      fix.card.querySelector(".enlarge").click();
    }
  }

  shown.forEach((fix, place) => {
    fix.decision = storedDecision(fix);
    fix.card = on("keydown", (event) => onKey(event, fix, shown[place + 1]), fixCard(fix, decide));
    fix.card.toggleAttribute("data-unprinted", place >= PRINTED_FIXES);
    showDecision(fix);
  });
  showTally();
  const cards = shown.map((fix) => fix.card);
  return section(
    "fixes",
    "Label fixes",
    faint(
      `${plural(count, "proposal")}, the surest first. They are model-labelled, and the model may `,
      "be the one that is wrong. Thin white boxes are other labels.",
      shown.length > PRINTED_FIXES && onPaper(` The first ${PRINTED_FIXES} are printed.`),
      onScreen(" Only those that you accept are saved."),
    ),
    html(
      "p",
      { class: "faint on-screen keys" },
      "Keys: A accepts, R rejects, U undoes, the arrows move, and Enter enlarges.",
    ),
    count > shown.length &&
      notice(
        "note",
        `The page leaves out the last ${whole(count - shown.length)}. To get them, apply these and `,
        "report on the new project, or have ",
        html("code", {}, "darkcli eval"),
        " write them all with ",
        html("code", {}, "--fixes fixes.csv"),
        ".",
      ),
    roving(".fix", scroller("tall", html("div", { class: "fixes" }, cards))),
    html("p", { class: "tally" }, save, tally),
    howToApply(),
  );
}
