// The pictures on which the model does worst.

const verdictKind = (verdict) => verdict.name.replace(" ", "-");

function verdictKey({ verdicts }) {
  return legend(
    verdicts
      .filter(({ count }) => count)
      .map((verdict) => {
        const { name, count, boxes, colour } = verdict;
        const counted = ["missed", "ignored"].includes(name)
          ? `${whole(count)} ${name}`
          : plural(count, name);
        return [
          verdictKind(verdict),
          counted + (boxes.length < count ? ` (${boxes.length} drawn)` : ""),
          tint(colour),
        ];
      }),
  );
}

// In the small picture only errors have labels, and only if they are too few to cover it.
function judgedPhoto(shown, large) {
  const isError = (verdict) => ["missed", "false alarm"].includes(verdict.name);
  const crowded =
    !large && sum((shown.verdicts ?? []).filter(isError).map(({ count }) => count)) > 8;
  const boxes = (shown.verdicts ?? []).flatMap((verdict) =>
    verdict.boxes.map((box) => ({
      ...box,
      kind: verdictKind(verdict),
      colour: verdict.colour,
      unlabelled: crowded || (!large && !isError(verdict)),
    })),
  );
  const frame = photo(
    shown.image,
    shown.size,
    shown.name,
    boxes,
    large ? Math.max(200, innerHeight - 140) : 220,
  );
  frame.classList.toggle("crowded", crowded);
  frame.classList.toggle("coarse", largest(shown.size) < 200);
  return frame;
}

function galleryEntry(shown) {
  const verdict = () =>
    shown.verdicts
      ? verdictKey(shown)
      : html("p", {}, html("b", {}, shown.labelled), ` taken for ${shown.detected}`);
  return html(
    "figure",
    {},
    enlargeable(shown.name, judgedPhoto(shown, false), () => [judgedPhoto(shown, true), verdict()]),
    html("figcaption", {}, nameOf(shown.name), verdict()),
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
