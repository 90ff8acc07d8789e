// How training went, from its log: the loss and the mAP, with the checkpoints that were saved.

// The runs of a curve's points between its gaps.
function unbroken(curve) {
  const runs = [[]];
  for (const point of curve) {
    if (point) runs.at(-1).push(point);
    else runs.push([]);
  }
  return runs.filter((run) => run.length);
}

// Over the log's iterations. `marks(x, y)` draws over the curve.
function trainingPlot(about, curve, up, [least, most], marks) {
  const { iterations, checkpoints, resumed_at: restarts, nan } = facts.log;
  const [first, last] = [Math.max(0, iterations[0] - 1), iterations[1]];
  const reached = facts.weights && facts.iterations > first && facts.iterations <= last;
  return plot(about, countAxis("iteration", last, first), up, (x, y) => {
    const [bottom, top] = [y(least), y(most)];
    const nanSpan = ([from, to]) =>
      svg("rect", {
        class: "mark pale error",
        x: x(from),
        y: top,
        width: Math.max(2, x(to) - x(from)),
        height: bottom - top,
      });
    const saved = ([at, name]) =>
      svg(
        "path",
        { class: "mark saved series-1", d: `M${x(at)} ${bottom - 7}l-3 7h6z` },
        tip(`${name}, at ${whole(at)}`),
      );
    return [
      nan.map(nanSpan),
      unbroken(curve).map((run) => [
        band(run.map((point) => [x(point.iteration), y(point.least), y(point.most)])),
        polyline(
          [run[0], ...run].map((point) => [x(point.iteration), y(point.mean)]), // a lone one is a dot
          { class: "stroke", "stroke-linecap": "round" },
        ),
      ]),
      restarts.map((at) => rule(x(at), top, x(at), bottom, "stroke thin series-2")),
      checkpoints.filter(([at]) => at >= first && at <= last).map(saved),
      reached && marker(x(facts.iterations), [x(first), x(last)], [bottom, top], "these weights"),
      marks?.(x, y),
    ];
  });
}

// On a log scale. A loss that explodes leaves the chart at the top, and does not flatten the rest.
function lossChart() {
  const { loss, nan, checkpoints, checkpoint_count: count, resumed_at: restarts } = facts.log;
  const points = loss.filter((point) => point?.mean > 0);
  const means = points.length ? points.map((point) => point.mean) : [1];
  const least = Math.max(smallest(means) / 10, smallest([...means, ...points.map((p) => p.least)]));
  const most = Math.min(1000 * means[0], largest([...means, ...points.map((p) => p.most)]));
  const up = logAxis("loss (log scale)", least, most, 10, short);
  return block(
    "Loss",
    legend([
      ["conv", "average"],
      ["conv pale", "least to most"],
      nan.length > 0 && ["error pale", "NaN"],
      restarts.length > 0 && ["series-2", "resumed"],
      count > 0 && [
        "series-1",
        count > checkpoints.length
          ? `${checkpoints.length} of the ${whole(count)} checkpoints`
          : "checkpoints",
      ],
    ]),
    trainingPlot("The loss by iteration", loss, up, [0, Infinity]),
  );
}

function mapChart() {
  const { map, best } = facts.log;
  if (!map.some(given)) return null;
  const most = Math.ceil(10 * largest(map.filter(given).map((point) => point.most))) / 10 || 0.1;
  const up = linearAxis("mAP", 0, most, (n) => `${short(100 * n)}%`);
  const ring = (x, y) =>
    given(best.iteration) &&
    svg("circle", { class: "stroke ink", cx: x(best.iteration), cy: y(best.map), r: 6 });
  return block(
    "mAP during training",
    legend([["conv", "as the log gives it"], given(best.iteration) && ["ring ink", "the best"]]),
    trainingPlot("The mAP by iteration", map, up, [0, most], ring),
  );
}

function logAccount() {
  const { fork, progress, last_loss: loss, best } = facts.log;
  return [
    fork && ` (${fork})`,
    `: ${progress}.`,
    given(loss) && ` The average loss is ${Number(loss.toPrecision(4))}.`,
    best && ` The best mAP is ${percent(best.map)}`,
    best && (given(best.iteration) ? `, at iteration ${whole(best.iteration)}.` : "."),
  ];
}

// A verdict has the account and the findings.
function logSection() {
  if (!facts.log || (facts.verdict && !facts.log.iterations)) return null;
  const { name, iterations, nearest, findings } = facts.log;
  return section(
    "log",
    "Training",
    html(
      "p",
      {},
      html("b", {}, name),
      facts.verdict ? "." : logAccount(),
      nearest && ` The checkpoint nearest to the best mAP is ${nearest}.`,
    ),
    !facts.verdict && listedFindings(findings),
    iterations && columns(lossChart(), mapChart()),
  );
}
