// The top of the page: what it is about, what it lacks, and the totals. Also the class names.

function heading() {
  const [, height, width] = facts.input_shape ?? [];
  const weights = facts.weights ?? `random weights (seed ${facts.seed})`;
  const written = facts.written_size?.every((side) => side > 0)
    ? `says ${dims(facts.written_size)}`
    : "gives no size";
  return [
    html(
      "header",
      {},
      html(
        "div",
        {},
        html("h1", {}, facts.cfg),
        facts.input_shape && faint(`${weights}, in the ${facts.dialect} dialect`),
      ),
      html("nav", { class: "on-screen" }),
    ),
    facts.written_size &&
      notice(
        "note",
        `Every figure is for a width and height of ${dims([width, height])}, set with --size. `,
        `The cfg ${written}.`,
      ),
    scores &&
      !facts.verdict &&
      facts.finding_counts.error > 0 &&
      notice(
        "error",
        "darkcli check finds ",
        link("cfg", plural(facts.finding_counts.error, "error")),
        " in this model's files.",
      ),
    facts.failures.map(({ part, why }) =>
      notice("error", html("b", {}, `This page has no ${part}. `), why),
    ),
  ];
}

function totals() {
  const { batch, subdivisions, batch_assumed: batchAssumed } = facts.training;
  const [worst, ...others] = findingCounts();
  const heads = facts.heads.length ? `, ${plural(facts.heads.length, "head")}` : "";
  return tiles([
    [
      "Input",
      dims(facts.input_shape),
      facts.written_size ? "C\u00d7H\u00d7W, by --size" : "C\u00d7H\u00d7W",
    ],
    [
      "Layers",
      whole(facts.layers.length),
      given(facts.classes) && plural(facts.classes, "class", "classes") + heads,
    ],
    ["Parameters", compact(facts.params), whole(facts.params)],
    [
      "BFLOPs",
      facts.flops < 1e6 ? short(facts.flops / 1e9) : fixed(facts.flops / 1e9, 3),
      whole(facts.flops),
    ],
    ["Weights file", facts.weights_bytes, "float32"],
    [
      "Activations",
      facts.activation_bytes,
      `of one picture; ${facts.peak_activation_bytes} at once`,
    ],
    [
      "GPU arrays to train",
      facts.training_bytes,
      `batch=${batch}, subdivisions=${subdivisions}` +
        (batchAssumed ? ", not the cfg's batch=1" : ""),
    ],
    !facts.verdict && [
      "Check",
      link("cfg", worst?.text ?? "no findings"),
      others.map((count) => count.text).join(", "),
      `verdict ${worst?.severity ?? "good"}`,
    ],
  ]);
}

function namesSection() {
  if (!facts.names.length || facts.labels) return null;
  return section(
    "classes",
    "Classes",
    facts.names.length < facts.classes && faint(`The first ${whole(facts.names.length)}.`),
    scroller(
      "",
      html(
        "div",
        { class: "chips" },
        facts.names.map((name, i) =>
          html("span", {}, html("span", { class: "faint" }, `${i} `), name),
        ),
      ),
    ),
  );
}
