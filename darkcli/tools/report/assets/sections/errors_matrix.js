// The confusion matrix: of the most confused classes at first, and of more on request.

// A cell is as dark as its share of its row.
// The other classes, taken as one, are neither right nor wrong.
function matrixTable({ names, others, nothing, cells }) {
  const titles = [...names, others > 0 && `${whole(others)} others`, nothing && "nothing"].filter(
    given,
  );
  const heading = (title, i, scope) =>
    html(
      "th",
      { scope, class: scope === "row" && "pinned" },
      i < names.length ? nameOf(title) : html("i", {}, nameOf(title)),
    );
  const upright = titles.length > 6 || titles.some((title) => title.length > 10);
  function cell(count, row, column, total) {
    const kind = row !== column ? "error" : row < names.length ? "conv" : "other";
    return html(
      "td",
      count > 0
        ? {
            class: kind,
            style: `--share:${Math.round(10 + (50 * count) / total)}%`,
            title: `${titles[row]} taken for ${titles[column]}: ${whole(count)} of ${whole(total)}`,
          }
        : {},
      count > 0 && whole(count),
    );
  }
  return html(
    "table",
    { class: upright ? "matrix upright" : "matrix" },
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        html("th", { class: "pinned" }, "labelled \u2193 found \u2192"),
        titles.map((title, i) => heading(title, i, "col")),
      ),
    ),
    html(
      "tbody",
      {},
      cells.map((counts, row) => {
        const total = sum(counts);
        return html(
          "tr",
          {},
          heading(titles[row], row, "row"),
          counts.map((count, column) => cell(count, row, column, total)),
        );
      }),
    ),
  );
}

function confusionMatrix() {
  const views = scores.matrices;
  if (!views.length) return block("Confusion matrix", faint("There are too many classes for one."));
  const holder = html("div", { id: "matrix" });
  const scope = ({ names, others }) =>
    others ? `the ${names.length} most confused classes` : `all ${names.length} classes`;
  function show(i) {
    refill(
      holder,
      i > 0 && onPaper(matrixTable(views[0])),
      scroller(i > 0 ? "tall on-screen" : "whole", matrixTable(views[i])),
    );
    holder.parentElement?.classList.toggle("across", i > 0);
    layOut();
  }
  show(0);
  return block(
    "Confusion matrix",
    html(
      "header",
      {},
      faint(
        views[0].nothing
          ? "The last column has the objects that got no box, and the last row the spare boxes."
          : "Counts of pictures.",
        views.length > 1 && onPaper(` These are ${scope(views[0])}.`),
      ),
      views.length > 1 && picker("matrix", "Show", views.map(scope), show),
    ),
    holder,
  );
}
