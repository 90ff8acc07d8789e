// The learning rate over the training run that the cfg sets.

function scheduleText() {
  const { learning_rate: rate, policy, max_batches: end, burn_in: warm, batch } = facts.schedule;
  const exact = (n) => Number(n?.toPrecision(6));
  const last = facts.schedule.last_rate;
  return [
    `learning_rate=${exact(rate)}, policy=${policy}${policy === "random" ? " (its mean)" : ""}`,
    end > 0 && `: ${plural(end, "iteration")} of ${plural(batch, "image")}`,
    end > 0 && warm > 0 && `, the first ${whole(warm)} warming up`,
    ".",
    end > 0 && given(last) && exact(last) !== exact(rate) && ` The rate ends at ${short(last)}.`,
  ];
}

function scheduleSection() {
  const { points: schedule, short_cycles: cycles, max_batches: end } = facts.schedule;
  if (!schedule.length) {
    return section(
      "training",
      "Learning rate",
      faint(scheduleText(), " The cfg sets no training run that can be drawn."),
    );
  }
  const rates = [...schedule.map(([, rate]) => rate), ...(cycles?.rates ?? [])];
  const [least, most] = [Math.min(0, smallest(rates)), largest(rates)];
  const reached = facts.weights && facts.iterations > 0 && facts.iterations <= end;
  return section(
    "training",
    "Learning rate",
    block(
      null,
      faint(scheduleText(), cycles && " Where it is shaded, the cycles are too short to draw."),
      plot(
        "The learning rate by iteration",
        countAxis("iteration", end),
        linearAxis("rate", least, most),
        (x, y) => [
          cycles && band(cycles.iterations.map((t) => [x(t), ...cycles.rates.map(y)])),
          polyline(
            schedule.map(([t, rate]) => [x(t), y(rate)]),
            { class: "stroke" },
          ),
          reached &&
            marker(x(facts.iterations), [x(0), x(end)], [y(least), y(most)], "these weights"),
        ],
        280,
      ),
    ),
  );
}
