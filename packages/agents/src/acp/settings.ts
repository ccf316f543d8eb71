import { existsSync, readFileSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type * as Jsonc from "jsonc-parser";
import { setupError } from "../failures.js";
import { isRecord } from "../json.js";

export type Settings = Record<string, unknown>;

/** Reads JSON that may have comments. An error never quotes the text, which may hold a key. */
export function parseSettings(text: string, source: string): Settings {
  // Loaded on first use, and at once, since an agent's id and price depend on the user's settings.
  const { parse, printParseErrorCode } = createRequire(import.meta.url)("jsonc-parser") as typeof Jsonc;
  const errors: Jsonc.ParseError[] = [];
  const value: unknown = parse(text.replace(/^\uFEFF/, ""), errors, {
    allowTrailingComma: true,
    allowEmptyContent: true,
  });
  const [first] = errors;
  if (!first) return isRecord(value) ? value : {};
  const line = text.slice(0, first.offset).split("\n").length;
  throw setupError(`${source} cannot be read: ${printParseErrorCode(first.error)} on line ${line}. Correct it.`);
}

export const readSettings = (file: string): Settings =>
  existsSync(file) ? parseSettings(readFileSync(file, "utf8"), file) : {};

/** The value below these keys, if each leads to one. */
export const settingAt = (settings: unknown, ...keys: string[]): unknown =>
  keys.reduce((value, key) => (isRecord(value) ? value[key] : undefined), settings);

/** Writes each text, and any other value as JSON, at its path below `folder`. */
export async function writeFiles(folder: string, files: Record<string, unknown>): Promise<void> {
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), typeof content === "string" ? content : JSON.stringify(content));
  }
}
