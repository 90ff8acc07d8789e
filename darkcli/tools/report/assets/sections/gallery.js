// The pictures on which the model does worst.

const MOST_LABELS = 8; // beyond which they would cover the picture

const verdictKind = (verdict) => verdict.name.replace(" ", "-");
const isError = (verdict) => ["missed", "false alarm"].includes(verdict.name);
const verdictsOf = (shown) => (shown.verdicts ?? []).filter(({ count }) => count);

function verdictText({ name, count, boxes }) {
  const counted = ["missed", "ignored"].includes(name)
    ? `${whole(count)} ${name}`
    : plural(count, name);
  return counted + (boxes.length < count ? ` (${boxes.length} drawn)` : "");
}

// "9 person, 4 cup and 2 more"
function classesText({ count, commonest }) {
  const more = count - sum(commonest.map(([, own]) => own));
  const named = commonest.map(([name, own]) => `${whole(own)}\u00a0${name}`).join(", ");
  return more ? `${named} and ${whole(more)} more` : named;
}

const boxesOf = (verdicts) =>
  verdicts.flatMap((verdict) =>
    verdict.boxes.map((box) => ({
      ...box,
      verdict,
      kind: verdictKind(verdict),
      colour: verdict.colour,
    })),
  );

function judgedPhoto(shown, boxes, tallest) {
  const frame = photo(shown.image, shown.size, shown.name, boxes, tallest);
  frame.classList.toggle("coarse", largest(shown.size) < 200);
  return frame;
}

// Only errors have labels, and only if they are few.
function smallPhoto(shown) {
  const boxes = boxesOf(verdictsOf(shown));
  const crowded = boxes.filter((box) => isError(box.verdict)).length > MOST_LABELS;
  const drawn = boxes.map((box) => ({ ...box, unlabelled: crowded || !isError(box.verdict) }));
  const frame = judgedPhoto(shown, drawn, 220);
  frame.classList.toggle("crowded", crowded);
  return frame;
}

// Paper cannot be enlarged, so there it names the classes too.
function caption(shown) {
  if (!shown.verdicts)
    return html("p", {}, html("b", {}, shown.labelled), ` taken for ${shown.detected}`);
  return legend(
    verdictsOf(shown).map((verdict) => [
      verdictKind(verdict),
      [verdictText(verdict), onPaper(`: ${classesText(verdict)}`)],
      tint(verdict.colour),
    ]),
  );
}

function galleryEntry(shown) {
  const large = () =>
    shown.verdicts
      ? closeUp(shown)
      : [judgedPhoto(shown, [], Math.max(200, innerHeight - 140)), caption(shown)];
  return html(
    "figure",
    {},
    enlargeable(shown.name, smallPhoto(shown), large),
    html("figcaption", {}, nameOf(shown.name), caption(shown)),
  );
}

function gallerySection() {
  if (!scores) return null;
  const { gallery } = facts;
  if (!gallery.length) return section("worst", "Worst pictures", faint("No picture has an error."));
  return section(
    "worst",
    "Worst pictures",
    faint(
      isClassifier
        ? "Examples of the commonest confusions."
        : `Those with the most errors at a threshold of ${scores.errors.thresh}. Misses are dashed.`,
      onScreen(" Click one to enlarge it."),
    ),
    roving(
      "button",
      html("div", { class: isClassifier ? "gallery small" : "gallery" }, gallery.map(galleryEntry)),
    ),
  );
}
