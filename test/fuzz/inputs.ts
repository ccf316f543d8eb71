// Seeded generators of hostile input. Each takes the `random` of test-support/random.ts.

const awkward = [
  ...[" ", "\n", "\r\n", "\t", "\0", "\\", '"', "'", "`", "a", "A", "1", ".", "/", "-", "_", ":", "=", ",", "$&"],
  ...["é", "\u0301\u0316", "漢", "😀", "\ud83d", "\ufeff", "\u2028", "\x1b[", "__proto__", "constructor"],
];

const times = (count, make) => Array.from({ length: count }, make);
const word = (random, words) => random.pick(random.chance(0.6) && words.length > 0 ? words : awkward);

/** A few of the parser's own words among awkward characters. */
export const soup = (random, words, most = 12) => times(random.int(0, most), () => word(random, words)).join("");

/** Short runs, repeated to about `size` characters: the shape on which a parser backtracks or starts again. */
export function pumped(random, words, size) {
  const run = () => {
    const unit = word(random, words) + soup(random, words, random.pick([0, 0, 1, 3]));
    return soup(random, words, 3) + unit.repeat(size / 2 / unit.length);
  };
  return run() + (random.chance(0.5) ? run() : "") + soup(random, words, 3);
}

export const text = (random, words, size) =>
  random.chance(0.3) ? pumped(random, words, size) : soup(random, words, 40);

const oddValues = [
  ...["null", "true", "0", "-1", "0.5", "1e308", "1e999", '""', "[]", "{}", "[null]", '"\\ud83d"', '"\\u0000"'],
  ...['{"__proto__":{"polluted":true}}', '{"constructor":{"prototype":{"polluted":true}}}', '"__proto__"'],
  ...['{"toString":0,"valueOf":0}', '[{"toString":0}]', '{"toJSON":1,"length":1e9}', '"toString"'],
];

function oddJson(random, original, { words, size }) {
  const wide = (item) => `[${`${item},`.repeat(size / (item.length + 1))}${item}]`;
  const kind = random.int(0, 19);
  if (kind === 0) return "[".repeat(size / 8) + "]".repeat(size / 8);
  if (kind === 1) return wide(random.pick(oddValues));
  if (kind === 2) return wide(JSON.stringify(Array.isArray(original) ? (original[0] ?? 0) : original));
  if (kind === 3) return JSON.stringify(pumped(random, words, size));
  if (kind < 10) return JSON.stringify(soup(random, words, random.pick([1, 1, 6])));
  return random.pick(oddValues);
}

const sizeOf = (value) =>
  Object.values(typeof value === "object" ? (value ?? {}) : {}).reduce((n, v) => n + sizeOf(v), 1);

/** The JSON of `sample`, with about `changes` of its values and keys replaced. */
export function damaged(random, sample, { words = [], size, changes = 1.5 }) {
  const odds = changes / sizeOf(sample);
  const write = (value) => {
    if (random.chance(odds)) return oddJson(random, value, { words, size });
    if (typeof value !== "object" || value === null) return JSON.stringify(value);
    if (Array.isArray(value)) return `[${value.map(write)}]`;
    const key = (name) => JSON.stringify(random.chance(odds / 5) ? word(random, words) : name);
    const fields = Object.entries(value).filter(([, field]) => field !== undefined);
    return `{${fields.map(([name, field]) => `${key(name)}:${write(field)}`)}}`;
  };
  return write(sample);
}
