// Wording numbers as the commands do.

// Python rounds an exact half to the even digit, and toFixed does not.
function fixed(n, digits) {
  const scaled = n * 10 ** digits;
  const half = Number.isInteger(n * 2 ** (digits + 1)) && !Number.isInteger(scaled);
  return (half ? (2 * Math.round(scaled / 2)) / 10 ** digits : n).toFixed(digits);
}

const whole = (n) => n.toLocaleString("en-US");
const short = (n) => (n === null ? "-" : String(Number(n.toPrecision(3))));
const percent = (fraction, digits = 1) =>
  given(fraction) ? `${fixed(100 * fraction, digits)}%` : "-";
const share = (part, total) => percent(total ? part / total : 0);
const dims = (sizes) => sizes.join("\u00d7");
const pair = ([a, b]) => (a === b ? String(a) : dims([a, b]));
const plural = (n, one, many = `${one}s`) => `${whole(n)} ${n === 1 ? one : many}`;
const sum = (values) => values.reduce((a, b) => a + b, 0);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const clamped = (n, least, most) => Math.max(least, Math.min(n, most));

function compact(n) {
  const power = clamped(Math.floor(Math.log10(n || 1) / 3), 0, 4);
  return short(n / 1000 ** power) + ["", " k", " M", " G", " T"][power];
}

// A Map from each key to its items, in the order in which they come.
function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return groups;
}
