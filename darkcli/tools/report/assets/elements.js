"use strict";
// Making elements, and wording numbers. Strings only ever become text nodes, never markup.

const facts = JSON.parse(document.getElementById("facts").textContent);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false) element.append(child);
  }
  return element;
}

const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const faint = (...children) => html("p", { class: "faint" }, children);
const section = (id, title, ...children) => html("section", { id }, html("h2", {}, title), children);
const label = (x, y, text, anchor = "end") => svg("text", { x, y, "text-anchor": anchor }, text);
const rule = (x1, y1, x2, y2) => svg("line", { class: "rule", x1, y1, x2, y2 });
const drawing = (width, height, about, ...children) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": about }, children);
const legend = (entries) =>
  html("div", { class: "legend" },
    entries.map(([kind, text]) => html("span", { class: `dot ${kind}` }, text)));

// A heading that starts with ">" is set to the right. A row is {cells, attributes}.
function table(headings, rows) {
  const side = (i) => (headings[i].startsWith(">") ? { class: "right" } : {});
  return html("table", {},
    html("thead", {}, html("tr", {}, headings.map((h, i) => html("th", side(i), h.replace(">", ""))))),
    html("tbody", {}, rows.map(({ cells, attributes = {} }) =>
      html("tr", attributes, cells.map((cell, i) => html("td", side(i), cell))))));
}

const meter = (fraction) => html("span", { class: "meter", style: `width:${100 * fraction || 0}%` });
const whole = (n) => n.toLocaleString("en-US");
const short = (n) => (n === null ? "-" : String(Number(n.toPrecision(3))));
const percent = (part, total) => `${total ? ((100 * part) / total).toFixed(1) : "0.0"}%`;
const dims = (sizes) => sizes.join("\u00d7");
const pair = ([a, b]) => (a === b ? String(a) : dims([a, b]));
const plural = (n, one, many = `${one}s`) => `${whole(n)} ${n === 1 ? one : many}`;
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);

function compact(n) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log10(n || 1) / 3)));
  return short(n / 1000 ** power) + ["", " k", " M", " G", " T"][power];
}

const KINDS = [
  ["conv", "weights"], ["route", "route"], ["shortcut", "shortcut or gate"],
  ["pool", "pool or resize"], ["head", "head"], ["other", "other"],
];

function kindOf(layer) {
  if (layer.type === "softmax" || facts.heads.some((head) => head.index === layer.index)) return "head";
  if (layer.type === "route") return "route";
  if (["shortcut", "sam", "scale_channels"].includes(layer.type)) return "shortcut";
  if (/pool|upsample|reorg/.test(layer.type)) return "pool";
  return layer.params ? "conv" : "other";
}

const layerName = (layer) => `${layer.index} [${layer.type}]`;
const layerLink = (index, text = String(index)) =>
  html("a", { href: "#layers", "data-layer": index }, text);
