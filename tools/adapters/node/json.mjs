// JSON as Ingot reads and writes data. JSON.parse and JSON.stringify will not do: they lose the
// difference between 1 and 1.0, round big integers, and put keys such as "10" first.
// Here an integer is a BigInt, and a float is a Number.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[^\s"{}[\],:]+|[{}[\]]/g;

export function parse(text) {
  JSON.parse(text); // Refuses what is not JSON, so the tokens need no checks.
  const tokens = text.match(TOKEN).reverse();
  const until = (end, item) => {
    const items = [];
    while (tokens.at(-1) !== end) items.push(item());
    tokens.pop();
    return items;
  };
  const value = () => {
    const token = tokens.pop();
    if (token === "[") return until("]", value);
    if (token === "{") return Object.fromEntries(until("}", () => [value(), value()]));
    const integer = /^-?\d+$/.test(token) && token !== "-0" ? BigInt(token) : null;
    if (integer !== null && -(2n ** 63n) <= integer && integer < 2n ** 64n) return integer;
    const scalar = JSON.parse(token);
    const isSound = scalar?.isWellFormed?.() ?? Math.abs(scalar) < Infinity;
    if (!isSound) throw new SyntaxError(`${token} is not a value that Ingot accepts`);
    return scalar;
  };
  return value();
}

export const compact = (value) => print(value, "", "");
export const pretty = (value) => print(value, "\n", "  ");

function print(value, margin, step) {
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number") return float(value);
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const item = (key) => print(value[key], margin + step, step);
  const member = (key) => `${JSON.stringify(key)}:${step ? " " : ""}${item(key)}`;
  const [open, close, items] = Array.isArray(value)
    ? ["[", "]", [...value.keys()].map(item)]
    : ["{", "}", Object.keys(value).sort(byCodePoint).map(member)];
  if (items.length === 0) return open + close;
  return open + items.map((text) => margin + step + text).join(",") + margin + close;
}

// JavaScript's own order is by UTF-16 unit, which differs past U+FFFF.
const byCodePoint = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));

function float(value) {
  if (Object.is(value, -0)) return "-0.0";
  const exponent = Number(value.toExponential().split("e")[1]);
  if (exponent < -5 || exponent > 15) return value.toExponential();
  return Number.isInteger(value) ? `${value}.0` : String(value);
}
