// A closer look at something small, over the page.

// A button that shows `small`, and opens what `large()` makes.
function enlargeable(title, small, large) {
  const button = html(
    "button",
    { class: "enlarge", title: "Enlarge", "aria-label": `Enlarge: ${title}` },
    small,
  );
  return on("click", () => enlarge(title, large()), button);
}

function enlarge(title, content) {
  const dialog = html(
    "dialog",
    { "aria-label": title },
    html("header", {}, html("h2", {}, title), html("button", { class: "close" }, "Close")),
    content,
  );
  on("click", (event) => event.target.matches("dialog, .close") && dialog.close(), dialog);
  on("close", () => dialog.remove(), dialog);
  addEventListener("popstate", () => dialog.close(), { once: true });
  document.body.append(dialog);
  dialog.showModal();
  layOut(dialog);
}
