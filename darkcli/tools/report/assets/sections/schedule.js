// The learning rate over the training run that the cfg sets.

function scheduleSection() {
  const { schedule, policy, max_batches: end, burn_in: warm, batch } = facts.training;
  if (!schedule.length) {
    return section(
      "training",
      "Learning rate",
      faint("The cfg sets no training run that can be drawn."),
    );
  }
  const rates = schedule.map(([, rate]) => rate);
  const [least, most] = [Math.min(0, smallest(rates)), largest(rates)];
  const reached = facts.weights && facts.iterations > 0 && facts.iterations <= end;
  return section(
    "training",
    "Learning rate",
    block(
      null,
      faint(
        `policy=${policy}${policy === "random" ? " (its mean)" : ""}: ${plural(end, "iteration")} of ` +
          plural(batch, "image") +
          (warm > 0 ? `, the first ${whole(warm)} warming up.` : "."),
      ),
      plot(
        "The learning rate by iteration",
        countAxis("iteration", end),
        linearAxis("rate", least, most),
        (x, y) => [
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
