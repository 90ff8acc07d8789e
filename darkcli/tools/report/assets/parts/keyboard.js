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

function makeTabStop(item) {
  const group = item.closest(".roving");
  if (!group || !item.hasAttribute("data-item")) return;
  group.querySelector('[data-item][tabindex="0"]').tabIndex = -1;
  item.tabIndex = 0;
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
    remember(address, { replace: Boolean(location.hash) }); // so Back need not undo every key
  }
  item.focus({ preventScroll: true });
  reveal(item.closest(".port") ?? item);
  reveal(item);
}
