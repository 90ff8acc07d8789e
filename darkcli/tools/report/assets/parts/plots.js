// Charts with two axes. An axis has a `title`, and places values from 0 to 1 along itself.

const label = (x, y, text, anchor = "end") => svg("text", { x, y, "text-anchor": anchor }, text);
const rule = (x1, y1, x2, y2, kind = "rule") => svg("line", { class: kind, x1, y1, x2, y2 });
const tip = (text) => svg("title", {}, text);
const drawing = (width, height, about, ...children) =>
  svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, height, role: "img", "aria-label": about },
    children,
  );
const polyline = (points, attributes, ...children) =>
  svg(
    "polyline",
    { ...attributes, points: points.map((p) => p.map((n) => n.toFixed(1))).join(" ") },
    children,
  );
// The area between two lines. Each of `spans` is [x, one y, the other y].
function band(spans) {
  const [one, other] = [1, 2].map((side) => spans.map((span) => [span[0], span[side]]));
  return polyline([...one, ...other.reverse()], { class: "band" });
}
const series = (i) => `series-${i % 8}`;

// `ticks(most)` gives round values, at most so many.
function linearAxis(title, least, most, text = short) {
  const span = most - least || 1;
  function ticks(count) {
    const unit = 10 ** Math.floor(Math.log10(span / count));
    const step = unit * [1, 2, 2.5, 5, 10].find((n) => span / (n * unit) <= count);
    const first = Math.ceil(least / step);
    const length = Math.floor((least + span) / step + 1e-9) - first + 1;
    return Array.from({ length }, (_, i) => Number(((first + i) * step).toPrecision(12)));
  }
  return { title, text, ticks, place: (value) => (value - least) / span };
}

// From one power of `base` to another.
function logAxis(title, least, most, base = 2, text = whole) {
  const exponent = (value) => Math.log2(value) / Math.log2(base);
  const low = Math.floor(exponent(least));
  const span = Math.max(Math.ceil(exponent(most)) - low, 1);
  const powers = Array.from({ length: span + 1 }, (_, i) => base ** (low + i));
  return {
    title,
    text,
    ticks: (count) => powers.filter((_, i) => i % Math.ceil(span / (2 * count)) === 0),
    place: (value) => clamped((exponent(Math.max(value, 0)) - low) / span, 0, 1),
  };
}

const percentAxis = (title) => linearAxis(title, 0, 1, (n) => percent(n, 0));

function countAxis(title, most, least = 0) {
  const axis = linearAxis(title, least, most, whole);
  return { ...axis, ticks: (count) => axis.ticks(count).filter(Number.isInteger) };
}

// `marks(x, y)` draws inside it, with functions that turn values into pixels.
function plot(about, across, up, marks, height = 250) {
  return responsive((width) => {
    const rows = up.ticks(5);
    const left = 26 + 7 * largest(rows.map((value) => up.text(value).length));
    const [right, top, bottom] = [width - 26, 18, height - 36];
    const x = (value) => left + (right - left) * across.place(value);
    const y = (value) => bottom - (bottom - top) * up.place(value);
    const side = filled(
      label(0, 0, up.title, "middle"),
      { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` },
      [],
    );
    return drawing(
      width,
      height,
      about,
      rows.map((value) => [
        rule(left, y(value), right, y(value)),
        label(left - 6, y(value) + 4, up.text(value)),
      ]),
      across
        .ticks(clamped(Math.floor((right - left) / 70), 2, 6))
        .map((value) => [
          rule(x(value), top, x(value), bottom),
          label(x(value), bottom + 16, across.text(value), "middle"),
        ]),
      label((left + right) / 2, height - 4, across.title, "middle"),
      side,
      marks(x, y),
    );
  });
}

// An upright line through a plot, with its text on the side that has room.
function marker(at, [left, right], [bottom, top], text) {
  const anchor = at > right - 50 ? "end" : at < left + 50 ? "start" : "middle";
  return [rule(at, top - 3, at, bottom, "marker"), label(at, top - 7, text, anchor)];
}
