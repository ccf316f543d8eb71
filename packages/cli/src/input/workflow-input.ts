import { existsSync } from "node:fs";
import { CommandError } from "../command-error.js";
import { parseJson } from "./json.js";
import { readText, type Source } from "./read-text.js";

export interface InputFlags {
  prompt?: string;
  input?: string;
}

async function sourceOf(input: string): Promise<Source> {
  if (input.startsWith("@")) return readText(input.slice(1));
  const inline = /^\s*[[{"']/.test(input) && !existsSync(input);
  return inline ? { name: "--input", text: input } : readText(input);
}

/** `--input` is JSON, a file, or `-` for standard input. */
export async function readInput({ input, prompt }: InputFlags): Promise<unknown> {
  const value = input === undefined ? {} : parseJson(await sourceOf(input));
  if (prompt === undefined) return value;
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw new CommandError("--prompt sets a field of the input, so --input must be a JSON object.");
  }
  if ("prompt" in value && value.prompt !== prompt)
    throw new CommandError("--prompt and --input give different prompts. Give one.");
  return { ...value, prompt };
}
