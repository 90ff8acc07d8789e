// Where the model errs: by kind, by size and by class.

const ERROR_KINDS = {
  wrong_class: ["wrong class", "in the right place, with another class"],
  loose_box: ["loose box", "the right class, but too little overlap"],
  both: ["both", "a loose box with another class"],
  duplicate: ["duplicate", "a second box on the same object"],
  background: ["background", "a box where nothing is labelled"],
  missed: ["missed", "an object with no box near it"],
};

function errorCosts() {
  const { kinds } = scores.errors;
  const rows = kinds.map(({ kind, count, cost }) => {
    const [name, meaning] = ERROR_KINDS[kind];
    const named = html(
      "span",
      { class: "wraps" },
      name,
      html("span", { class: "faint" }, `: ${meaning}`),
    );
    return { cells: [named, whole(count), percent(cost), meter(cost / kinds[0].cost)] };
  });
  return block(
    "What each kind of error costs",
    faint(
      "The mAP that fixing it alone would gain",
      someUnjudged ? `, over the classes with ${scores.few} objects or more.` : ".",
    ),
    table(["kind", ">count", ">cost", ""], rows),
  );
}

function recallBySize() {
  const rows = scores.errors.sizes.map(({ least, under, objects, found, recall }) => ({
    cells: [
      under ? `${least} to ${under}` : `${least} or more`,
      whole(objects),
      whole(found),
      percent(recall),
      meter(recall),
    ],
  }));
  return (
    rows.length > 0 &&
    block(
      "Recall by size",
      faint("By the longer side, in pixels of the network's input."),
      scroller("", table(["pixels", ">objects", ">found", ">recall", ""], rows)),
    )
  );
}

function commonConfusions() {
  const { confusions } = scores;
  const rows = confusions.map(({ labelled, detected, count }) => ({
    cells: [nameOf(labelled), nameOf(detected), whole(count), meter(count / confusions[0].count)],
  }));
  return block(
    "Commonest confusions",
    rows.length
      ? scroller("", table(["labelled", "taken for", ">times", ""], rows))
      : faint("No class is taken for another."),
  );
}

function errorsSection() {
  if (!scores) return null;
  const { errors } = scores;
  return section(
    "errors",
    "Errors",
    errors && [
      faint(`All but the costs are counted at a threshold of ${errors.thresh}.`),
      columns(errorCosts(), recallBySize()),
    ],
    html("div", { class: "columns confusion" }, confusionMatrix(), commonConfusions()),
  );
}
