// A long list is one stop for Tab. The arrows, Home, End, Page Up and Page Down move within it.

const STEPS = {
  ArrowDown: 1,
  ArrowRight: 1,
  ArrowUp: -1,
  ArrowLeft: -1,
  PageDown: 10,
  PageUp: -10,
  End: Infinity,
  Home: -Infinity,
};

// For what lies between the items, such as a line of the cfg, the stop is the next item.
function makeTabStop(element) {
  const group = element.closest(".roving");
  const items = group ? all("[data-item]", group) : [];
  if (!items.length) return;
  const follows = (item) =>
    element.compareDocumentPosition(item) & Node.DOCUMENT_POSITION_FOLLOWING;
  const stop = items.find((item) => item === element || follows(item)) ?? items.at(-1);
  group.querySelector('[data-item][tabindex="0"]').tabIndex = -1;
  stop.tabIndex = 0;
}

// Moving onto an item with an address chooses it, and Enter then goes to what that shows.
function roving(query, group) {
  group.classList.add("roving");
  all(query, group).forEach((item, i) =>
    filled(item, { "data-item": "", tabindex: i ? -1 : 0 }, []),
  );
  on("focusin", (event) => makeTabStop(event.target), group);
  return on(
    "keydown",
    (event) => {
      const items = all("[data-item]", group);
      const place = items.indexOf(event.target);
      const sideways =
        ["ArrowLeft", "ArrowRight"].includes(event.key) && event.target.matches("tr");
      if (place < 0 || sideways || event.altKey || event.ctrlKey || event.metaKey) return;
      if (event.key in STEPS) {
        event.preventDefault();
        stepTo(items[clamped(place + STEPS[event.key], 0, items.length - 1)]);
      } else if (["Enter", " "].includes(event.key) && event.target.dataset.address) {
        event.preventDefault();
        go(event.target.dataset.address, { linked: true });
      }
    },
    group,
  );
}

function stepTo(item) {
  const { address } = item.dataset;
  if (address) {
    visit(address);
    rememberStep(address);
  }
  item.focus({ preventScroll: true });
  reveal(item.closest(".port") ?? item);
  reveal(item);
}
