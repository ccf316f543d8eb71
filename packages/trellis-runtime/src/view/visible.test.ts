import { isUtf8 } from "node:buffer";
import { expect, it } from "vitest";
import { seeded } from "../../../../test-support/random.js";
import { visibleName, visibleText } from "./visible.js";

it.each([
  ["a\x1b]0;run()\x07b", "a<U+001B>]0;run()<U+0007>b"],
  ["run()\r// safe\b", "run()<U+000D>// safe<U+0008>"],
  ["\u202egnp\u2066\u200f\u009b", "<U+202E>gnp<U+2066><U+200F><U+009B>"],
  ["\ufeffa\u200b\u3164\ufe0f\u{e0041}\u2028", "<U+FEFF>a<U+200B><U+3164><U+FE0F><U+E0041><U+2028>"],
  ["\tcafé 日本語 🌱 שלום\n", "\tcafé 日本語 🌱 שלום\n"],
])("shows every character of %j", (text, shown) => {
  expect(visibleText(Buffer.from(text))).toBe(shown);
});

it("keeps a file's name on one line", () => {
  expect(visibleName("a\n\tb  \u202ec")).toBe("a<U+000A><U+0009>b  <U+202E>c");
});

it("drops no byte, and names bytes only where they are not UTF-8", () => {
  const random = seeded("visible");
  const pool = [0, 0x1b, 0x61, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0, 0xc2, 0xe0, 0xe2, 0xed, 0xf0, 0xf4, 0xff];
  const bytesOf = (part) => {
    if (part.startsWith("<U+")) return Buffer.from(String.fromCodePoint(Number.parseInt(part.slice(3), 16)));
    return part.startsWith("<") ? Buffer.from(part.slice(1, 3), "hex") : Buffer.from(part);
  };
  for (let round = 0; round < 3000; round++) {
    const bytes = Buffer.from(Array.from({ length: random.int(1, 5) }, () => random.pick(pool)));
    const shown = visibleText(bytes);
    expect(Buffer.concat(shown.split(/(<.*?>)/).map(bytesOf))).toEqual(bytes);
    expect(/<..>/.test(shown)).toBe(!isUtf8(bytes));
  }
});
