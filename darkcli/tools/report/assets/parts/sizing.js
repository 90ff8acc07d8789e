// What depends on the room it gets. Charts are drawn at their true width, so text never shrinks.

const sized = new WeakMap();
let printing = false;

// `action(width)` runs whenever `layOut` finds the element at another width.
function whenSized(element, action) {
  element.classList.add("sized");
  sized.set(element, { action, state: null });
  return element;
}

function layOut(root = document) {
  for (const element of all(".sized", root)) {
    const [entry, width] = [sized.get(element), element.clientWidth];
    const state = `${width} ${printing}`;
    if (!width || entry.state === state) continue;
    entry.state = state;
    entry.action(width);
    layOut(element);
  }
}

function responsive(draw) {
  const holder = html("div", {});
  return whenSized(holder, (width) => markChosen(refill(holder, draw(width))));
}

// A box for what may be too wide or too long. It shows an arrow at each side where there is more.
function scroller(kind, ...children) {
  const port = html("div", { class: "port" }, children);
  const box = html("div", { class: `scroller ${kind}` }, port, html("div", { class: "signs" }));
  function showSigns() {
    box.style.setProperty("--pinned", `${port.querySelector(".pinned")?.offsetWidth ?? 0}px`);
    box.classList.toggle("more-left", port.scrollLeft > 1);
    box.classList.toggle("more-right", port.scrollLeft + port.clientWidth < port.scrollWidth - 1);
    box.classList.toggle("more-below", port.scrollTop + port.clientHeight < port.scrollHeight - 1);
  }
  on("scroll", showSigns, port);
  return whenSized(box, showSigns);
}

// Scrolls an element's box, and not the page, until it is well inside.
function centreInPort(element) {
  const port = element.closest(".port");
  if (!port) return;
  const [own, frame] = [element, port].map((each) => each.getBoundingClientRect());
  if (own.top < frame.top + 30 || own.bottom > frame.bottom - 30) {
    port.scrollTop += own.top - frame.top - Math.max(0, frame.height - own.height) / 2;
  }
  if (own.width < frame.width / 2 && (own.left < frame.left + 20 || own.right > frame.right - 20)) {
    port.scrollLeft += own.left - frame.left - frame.width / 2;
  }
}

// Scrolls the page as little as will show an element's first `height` pixels.
function reveal(element, height = Infinity) {
  centreInPort(element);
  const own = element.getBoundingClientRect();
  const bottom = own.top + Math.min(own.height, height, innerHeight - 24);
  if (own.top < 0) scrollBy(0, own.top - 12);
  else if (bottom > innerHeight) scrollBy(0, bottom - innerHeight + 12);
}

// A browser runs no script once it has laid the page out for paper, so that is done just before.
function followTheWindow() {
  function setPrinting(value) {
    printing = value;
    document.getElementById("print-style").media = printing ? "all" : "print";
    layOut();
  }
  let place = 0;
  addEventListener("resize", () => layOut());
  addEventListener("beforeprint", () => {
    place = scrollY;
    setPrinting(true);
  });
  addEventListener("afterprint", () => {
    setPrinting(false);
    all(".port .chosen").forEach(centreInPort);
    scrollTo(0, place);
  });
  matchMedia("print").addEventListener("change", (event) => setPrinting(event.matches));
  layOut();
}
