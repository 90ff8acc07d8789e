// Making elements. Strings only ever become text nodes, never markup.

const facts = JSON.parse(document.getElementById("facts").textContent);

const given = (value) => value !== null && value !== undefined && value !== false;
const all = (query, root = document) => [...root.querySelectorAll(query)];

// Attributes and children that are null, undefined or false are left out.
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (given(value)) element.setAttribute(name, value);
  }
  for (const child of [children].flat(Infinity).filter(given)) element.append(child);
  return element;
}

function refill(element, ...children) {
  element.replaceChildren();
  return filled(element, {}, children);
}

function on(type, listener, element) {
  element.addEventListener(type, listener);
  return element;
}

const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const section = (id, title, ...children) =>
  html("section", { id, tabindex: -1 }, html("h2", {}, title), children);
// What a printer keeps together on one page.
const block = (title, ...children) =>
  html("div", { class: "block" }, title && html("h3", {}, title), children);
const columns = (...children) => html("div", { class: "columns" }, children);
const faint = (...children) => html("p", { class: "faint" }, children);
const onScreen = (...children) => html("span", { class: "on-screen" }, children);
const onPaper = (...children) => html("span", { class: "on-paper" }, children);
const notice = (severity, ...children) => html("p", { class: `notice ${severity}` }, children);
const badge = (severity, text = severity) => html("span", { class: `badge ${severity}` }, text);
const meter = (fraction) =>
  html("span", { class: "meter", style: `width:${100 * fraction || 0}%` });
// A long one wraps, since two names may differ only in their ends.
const nameOf = (text) => html("span", { class: "name" }, text);
const tint = (colour) => `--kind:rgb(${colour.join()})`;

// An entry is [classes, text], and may have a style too.
const legend = (entries) =>
  html(
    "div",
    { class: "legend" },
    entries
      .filter(given)
      .map(([kind, text, style]) => html("span", { class: `dot ${kind}`, style }, text)),
  );

// An entry is [name, value, a remark], and may have classes too.
const tiles = (entries) =>
  html(
    "div",
    { class: "tiles" },
    entries
      .filter(given)
      .map(([name, value, remark, kind]) =>
        html(
          "div",
          { class: kind },
          html("small", {}, name),
          html("b", {}, value),
          html("small", {}, remark),
        ),
      ),
  );

// A heading that starts with ">" is set to the right. A row is {cells, attributes}.
// The column at `pinned` says what a row is about, and stays in sight while the others scroll.
function table(headings, rows, pinned = 0) {
  const side = (i) => ({
    class: [headings[i].startsWith(">") && "right", i === pinned && "pinned"]
      .filter(given)
      .join(" "),
  });
  return html(
    "table",
    {},
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        headings.map((h, i) => html("th", side(i), h.replace(">", ""))),
      ),
    ),
    html(
      "tbody",
      {},
      rows.map(({ cells, attributes = {} }) =>
        html(
          "tr",
          attributes,
          cells.map((cell, i) => html("td", side(i), cell)),
        ),
      ),
    ),
  );
}
