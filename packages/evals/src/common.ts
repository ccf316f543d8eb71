import { createHash } from "node:crypto";
import { EspalierError } from "@espalier/trellis-runtime";

export const refusal = (message: string): EspalierError => new EspalierError("invalid_options", message);

export const hashOf = (value: unknown): string => createHash("sha256").update(JSON.stringify(value)).digest("hex");

export function firstRepeat<Item>(items: readonly Item[]): Item | undefined {
  const seen = new Set<Item>();
  return items.find((item) => seen.has(item) || !seen.add(item));
}

/** The text without its white space, so that a quotation is found however it was laid out. */
export const squeezed = (text: string): string => text.replace(/\s+/g, "");
