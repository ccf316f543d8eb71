// The names that a change brings into the code. A test that fails on the base only for lack of one shows no fault.

import { posix } from "node:path";
import { maxParsedLength } from "../checks/manifest.js";
import type { ChangedFile, Files } from "../types.js";
import { sourceFile } from "./test-paths.js";

const maxNames = 2000;
const maxFiles = 200;
const name = /[\p{L}_$][\p{L}\p{N}_$]*/u;
const string = /"(?:[^"\\\n]|\\.){0,400}"|'(?:[^'\\\n]|\\.){0,400}'/;
const withSlashes = new RegExp(`//.*|(?<!\\S)/\\*[^]*?(?:\\*/|$)|${string.source}|\\d\\w*|${name.source}`, "gu");
const withHashes = new RegExp(`#.*|"""[^]*?(?:"""|$)|${string.source}|\\d\\w*|${name.source}`, "gu");
const wholeName = new RegExp(`^["']?(${name.source})["']?$`, "u");

/** The identifiers outside comments. A string counts if it is one identifier, since it may name a property. */
function namesIn(path: string, text: string | null): string[] {
  // In Rust, an apostrophe seldom opens a quotation.
  const source = path.endsWith(".rs") ? text?.replaceAll("'", " ") : text;
  const tokens = source?.slice(0, maxParsedLength).match(/\.(pyi?|rb|sh|exs?)$/.test(path) ? withHashes : withSlashes);
  return [...new Set(tokens)].flatMap((token) => wholeName.exec(token)?.[1] ?? []);
}

export async function findNewNames(code: readonly ChangedFile[], base: Files, result: Files): Promise<string[]> {
  const files = code.filter(({ path }) => sourceFile.test(path)).slice(0, maxFiles);
  const [old, now] = [new Set<string>(), new Set<string>()];
  for (const { path, status } of files) {
    const [before, after] = await Promise.all([base.read(path), result.read(path)]);
    for (const found of namesIn(path, before)) old.add(found);
    // The name of a new module is new too, though the module need not spell it.
    if (status === "added") now.add(posix.parse(path.replace(/\/(__init__|index|mod)(?=\.\w+$)/, "")).name);
    for (const found of namesIn(path, after)) now.add(found);
  }
  return [...now].filter((found) => !old.has(found)).slice(0, maxNames);
}
