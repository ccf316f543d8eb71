import { printParseErrorCode, visit } from "jsonc-parser";
import { CommandError } from "../command-error.js";
import type { Source } from "./read-text.js";

const fixes: Record<string, string> = {
  InvalidSymbol: 'this is not JSON. Put keys and text in straight double quotes, as in {"prompt": "..."}',
  PropertyNameExpected: "a key in double quotes is missing",
  ValueExpected: "a value is missing",
  ColonExpected: "a colon is missing",
  CommaExpected: "a comma is missing",
  CloseBraceExpected: "a } is missing",
  CloseBracketExpected: "a ] is missing",
  EndOfFileExpected: "more follows the end of the value. Give one value",
  UnexpectedEndOfString: "this text does not end on its line. Write a line break as \\n",
  InvalidEscapeCharacter: "this text has a lone backslash. Write it as \\\\",
  InvalidCharacter: "this text holds a tab or another control character. Write a tab as \\t",
};

function explain(code: string, token: string): string {
  if (token.startsWith("```")) return "this is a Markdown fence. Remove the lines with ```";
  if (/^-?(NaN|Infinity|undefined|True|False|None)$/.test(token))
    return `JSON has no ${token}. Use a number, true, false or null`;
  return fixes[code] ?? `this is not JSON (${code})`;
}

type Container = unknown[] | Record<string, unknown>;

/**
 * JSON as people type it: comments and trailing commas are allowed. A key that is given twice, and a number that
 * would lose digits, are errors. `firstLine` is the line of the source on which the text begins.
 */
export function parseJson({ name, text }: Source, { firstLine = 1 } = {}): unknown {
  const top: unknown[] = [];
  const open: Container[] = [top];
  let key = "";
  const fail = (line: number, column: number, problem: string): never => {
    throw new CommandError(`${name}, line ${line + firstLine}, column ${column + 1}: ${problem}.`);
  };
  const add = (value: unknown): void => {
    const parent = open.at(-1) as Container;
    if (Array.isArray(parent)) parent.push(value);
    else Object.defineProperty(parent, key, { value, enumerable: true, writable: true, configurable: true });
  };
  const begin = (make: () => Container) => (_offset: number, _length: number, line: number, column: number) => {
    const container = make();
    add(container);
    if (open.push(container) > 200) fail(line, column, "this nests more than 200 levels");
  };
  visit(
    text,
    {
      onObjectBegin: begin(() => ({})),
      onArrayBegin: begin(() => []),
      onObjectEnd: () => void open.pop(),
      onArrayEnd: () => void open.pop(),
      onObjectProperty(property, _offset, _length, line, column) {
        if (Object.hasOwn(open.at(-1) as Container, property))
          fail(line, column, `the key "${property}" is given twice. Keep one`);
        key = property;
      },
      onLiteralValue(value, offset, length, line, column) {
        const inexact = !Number.isSafeInteger(value) && /^-?\d+$/.test(text.slice(offset, offset + length));
        if (typeof value === "number" && (inexact || !Number.isFinite(value)))
          fail(line, column, "this number is too large to be exact. Put it in quotes");
        add(value);
      },
      onError: (code, offset, length, line, column) =>
        fail(line, column, explain(printParseErrorCode(code), text.slice(offset, offset + length))),
    },
    { allowTrailingComma: true },
  );
  return top[0];
}
