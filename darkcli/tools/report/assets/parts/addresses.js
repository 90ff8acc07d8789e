// What can be chosen has an address, such as #layer-12, that survives a reload, Back and sharing.
// An element with that `data-address` chooses it when clicked, and is marked while it is chosen.

const choices = new Map(); // by kind, such as "layer"

// `has(n)` says which numbers exist, and `show(n)` fills the element that `panel()` returns.
// `first` is chosen until the reader chooses; `height` is how much of the panel must be in sight.
// A link puts a `centred` panel in the middle of the window. A choice with no panel has no address.
function choosable(kind, { has, show, panel, first = null, height, centred = false }) {
  choices.set(kind, { has, show, panel, first, height, centred, chosen: undefined });
}

// A menu whose choice is kept like any other. `show` gets the place of the chosen option.
function picker(kind, title, options, show) {
  const select = html(
    "select",
    {},
    options.map((text) => html("option", {}, text)),
  );
  choosable(kind, {
    first: 0,
    has: (place) => place < options.length,
    show(place) {
      select.selectedIndex = place;
      show(place);
    },
  });
  select.addEventListener("change", () => {
    choose(kind, select.selectedIndex);
    remember(location.hash.slice(1), { replace: true });
  });
  return html("label", { class: "on-screen faint" }, `${title} `, select);
}

const link = (address, ...children) => html("a", { href: `#${address}` }, children);

function markChosen(root = document) {
  for (const element of all(".chosen", root)) {
    element.classList.remove("chosen");
    element.removeAttribute("aria-current");
  }
  for (const [kind, { chosen }] of choices) {
    const address = `${kind}-${chosen}`;
    for (const element of all(`[data-address="${address}"], [data-with~="${address}"]`, root)) {
      element.classList.add("chosen");
      element.setAttribute("aria-current", "true");
      makeTabStop(element);
    }
  }
}

function choose(kind, n) {
  const choice = choices.get(kind);
  if (choice.chosen === n) return;
  choice.chosen = n;
  choice.show?.(n);
  markChosen();
  layOut();
  all(`.port [data-address="${kind}-${n}"]`).forEach(centreInPort);
}

// Chooses what an address names. Returns the element that shows it, and a way to scroll there.
function visit(address, { linked = true } = {}) {
  const [, kind, word] = address.match(/^(\w+)-([\d.]+|all)$/) ?? [];
  const [choice, n] = [choices.get(kind), word === "all" ? word : Number(word)];
  if (choice?.panel && choice.has(n)) {
    choose(kind, n);
    const target = choice.panel();
    const centre = () => target.scrollIntoView({ block: "center" });
    return {
      target,
      bring: choice.centred && linked ? centre : () => reveal(target, choice.height),
    };
  }
  const target = all("section").find((part) => part.id === address);
  return { target, bring: () => target?.scrollIntoView() };
}

// An entry of the history keeps every choice, though its address names only the last.
function remember(address, { replace = false } = {}) {
  const state = Object.fromEntries([...choices].map(([kind, { chosen }]) => [kind, chosen]));
  const method = replace || location.hash === `#${address}` ? "replaceState" : "pushState";
  try {
    history[method](state, "", address ? `#${address}` : undefined);
  } catch {
    // A page that is embedded, as in a notebook, has no address. All else still works there.
  }
}

let stepping = null; // the kind of choice whose steps made the present entry of the history

// A run of keys or of the slider's moves makes one entry, so that Back need not undo each.
function rememberStep(address) {
  if (location.hash === `#${address}`) return remember(address);
  const [kind] = address.split("-");
  remember(address, { replace: stepping === kind });
  stepping = kind;
}

// After a link, the focus goes to where it leads. After a row or a mark, it stays with the rows.
function go(address, { linked }) {
  const { target, bring } = visit(address, { linked });
  stepping = null;
  remember(address);
  const item = all(`[data-address="${address}"][tabindex]`).find((each) => !each.contains(target));
  (linked ? target : (item ?? target))?.focus({ preventScroll: true });
  bring();
}

function arrive({ scroll }) {
  const address = location.hash.slice(1);
  stepping = null;
  for (const [kind, choice] of choices) {
    const n = history.state ? history.state[kind] : choice.chosen;
    choose(kind, given(n) && choice.has(n) ? n : choice.first);
  }
  const { target, bring } = visit(address);
  remember(address, { replace: true });
  target?.focus({ preventScroll: true });
  if (scroll) bring();
}

function followAddresses() {
  document.addEventListener("click", (event) => {
    const source = event.target.closest('a[href^="#"], [data-address]');
    if (!source || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(source.dataset.address ?? source.hash.slice(1), { linked: source.matches("a") });
  });
  // On Back the browser returns to where the reader was. Only a typed address needs scrolling.
  addEventListener("popstate", () => arrive({ scroll: !history.state }));
  arrive({ scroll: true });
}
