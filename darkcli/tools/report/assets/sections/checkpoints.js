// The ranking of several checkpoints or sizes, and the score by iteration.

const inputText = ({ input_shape: [, height, width] }) => dims([width, height]);

// A line for each size. The axis of the score starts a little under the least, and not at 0.
function scoreByIteration() {
  const dated = scores.checkpoints.filter((own) => given(own.iterations));
  if (new Set(dated.map((own) => own.iterations)).size < 2) return null;
  const lines = [
    ...grouped(
      dated.sort((a, b) => a.iterations - b.iterations),
      inputText,
    ),
  ];
  const values = dated.map((own) => own.score);
  const spare = Math.max(0.005, (largest(values) - smallest(values)) / 5);
  const up = linearAxis(
    scoreName,
    Math.max(0, smallest(values) - spare),
    Math.min(1, largest(values) + spare),
    (n) => `${Number((100 * n).toFixed(2))}%`,
  );
  const [best] = scores.checkpoints;
  return block(
    `${scoreName} by iteration`,
    legend([
      ...lines.map(([size], i) => [series(i), size]),
      given(best.iterations) && ["ring ink", "the best"],
    ]),
    plot(
      `${scoreName} by iteration`,
      countAxis("iteration", dated.at(-1).iterations),
      up,
      (x, y) => [
        lines.map(([, own], i) => [
          polyline(
            own.map((each) => [x(each.iterations), y(each.score)]),
            { class: `stroke ${series(i)}` },
          ),
          own.map((each) =>
            svg(
              "circle",
              { class: `mark ${series(i)}`, cx: x(each.iterations), cy: y(each.score), r: 3.5 },
              tip(`${each.name}: ${percent(each.score, 2)}`),
            ),
          ),
        ]),
        given(best.iterations) &&
          svg("circle", { class: "stroke ink", cx: x(best.iterations), cy: y(best.score), r: 7 }),
      ],
    ),
  );
}

function rankingTable() {
  const sized = new Set(scores.checkpoints.map(inputText)).size > 1;
  const second = isClassifier ? scores.top > 1 && `>top-${scores.top}` : ">best F1";
  const headings = [
    ">#",
    "weights",
    `>${scoreName}`,
    second,
    ">iterations",
    sized && ">size",
    sized && ">BFLOPs",
  ];
  return table(
    headings.filter(given),
    scores.checkpoints.map((own, i) => ({
      attributes: {
        class: i === 0 && "total",
        title: own.same_as && `The same weights as ${own.same_as}`,
      },
      cells: [
        own.same_as ? "=" : own.rank,
        nameOf(own.name ?? "-"),
        percent(own.score, 2),
        second && percent(own.second),
        given(own.iterations) ? whole(own.iterations) : "-",
        sized && inputText(own),
        sized && fixed(own.bflops, 3),
      ].filter(given),
    })),
    1,
  );
}

function leadText({ lead, low, high, significant }) {
  const points = (n) => fixed(100 * n, 2);
  if (100 * lead < 0.005) return " It is tied with the second.";
  return (
    ` It leads the second by ${points(lead)} points (95% interval ${points(low)} to ${points(high)}), ` +
    (significant ? "which is more than chance." : "which may be chance.")
  );
}

function checkpointsSection() {
  if (!scores || scores.checkpoint_count + scores.unranked.length < 2) return null;
  const { checkpoints, checkpoint_count: count, unranked, lead } = scores;
  return section(
    "checkpoints",
    "Checkpoints",
    html(
      "p",
      {},
      "The best is ",
      html("b", {}, checkpoints[0].name ?? "the model"),
      ` at ${inputText(checkpoints[0])}`,
      ", and the rest of this page is about it.",
      leftOutLeaked && ` They are ranked ${onOthers()}.`,
      lead && leadText(lead),
    ),
    unranked.length > 0 &&
      notice(
        "error",
        `Not ranked, since they could not be run: ${[...new Set(unranked)].join(", ")}.`,
      ),
    columns(
      scoreByIteration(),
      html(
        "div",
        {},
        html(
          "h3",
          {},
          count > checkpoints.length
            ? `The best ${checkpoints.length} of ${whole(count)}`
            : "Ranking",
        ),
        scroller("", rankingTable()),
      ),
    ),
  );
}
