// One of the worst pictures, enlarged: a switch for each verdict, and a list of the boxes.

function closeUp(shown) {
  const verdicts = verdictsOf(shown);
  const switchedOn = new Set(verdicts);
  const [picture, list] = [html("div", {}), html("div", {})];
  const stacked = matchMedia("(max-width: 600px)").matches; // the list is then below the picture
  const tallest = Math.max(200, stacked ? 0.45 * innerHeight : innerHeight - 120);
  let boxes = [];

  // The box at the place `picked` stands out, and has the only label. With null, none does.
  function draw(picked) {
    const drawn = boxes.map((box, number) => ({
      ...box,
      number,
      kind: number === picked ? `${box.kind} picked` : box.kind,
      unlabelled: given(picked) ? number !== picked : boxes.length > MOST_LABELS,
    }));
    layOut(refill(picture, judgedPhoto(shown, drawn, tallest)));
    all("button", list).forEach((row, number) => (row.ariaCurrent = number === picked || null));
  }

  function boxRow(box, number) {
    const row = html(
      "button",
      { class: `dot ${box.kind}`, style: tint(box.colour) },
      box.text,
      html("span", { class: "faint" }, ` ${box.verdict.name}`),
    );
    on("focus", () => draw(number), row);
    return on("click", () => draw(number), row); // Safari gives a button no focus
  }

  function listBoxes() {
    boxes = boxesOf(verdicts.filter((verdict) => switchedOn.has(verdict)));
    layOut(refill(list, roving("button", scroller("", boxes.map(boxRow)))));
    draw(null);
  }

  function verdictSwitch(verdict) {
    const input = html("input", { type: "checkbox", checked: "" });
    input.addEventListener("change", () => {
      if (input.checked) switchedOn.add(verdict);
      else switchedOn.delete(verdict);
      listBoxes();
    });
    const key = { class: `dot ${verdictKind(verdict)}`, style: tint(verdict.colour) };
    return html("label", {}, input, html("span", key, verdictText(verdict)));
  }

  picture.addEventListener("click", ({ target }) => {
    const row = all("button", list)[target.dataset.number];
    if (!row || row.ariaCurrent) return draw(null);
    row.focus({ preventScroll: true });
    centreInPort(row);
  });
  listBoxes();
  return html(
    "div",
    { class: "close-up" },
    picture,
    html(
      "div",
      {},
      html("div", { class: "legend" }, verdicts.map(verdictSwitch)),
      faint("Choose a box to see it alone."),
      list,
    ),
  );
}
