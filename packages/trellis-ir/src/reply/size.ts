export interface Size {
  /** Of its text, or of its strings and keys. */
  characters: number;
  /** Objects, arrays, strings and the rest, at any depth. */
  values: number;
  nesting: number;
}

/** A model writes at most one value for each token, and each value of the wrong shape costs a diagnostic. */
export const maxReplySize: Size = { characters: 16 * 1024 * 1024, values: 100_000, nesting: 128 };

const figure = (count: number): string => count.toLocaleString("en-US");

/** Which limit a size is past, as the end of a sentence. */
export function excessOfSize(size: Partial<Size>, limit: Size = maxReplySize): string | undefined {
  const { characters = 0, values = 0, nesting = 0 } = size;
  if (nesting > limit.nesting) return `nests more than ${limit.nesting} levels`;
  if (values > limit.values) return `holds more than ${figure(limit.values)} values`;
  return characters > limit.characters ? `is longer than ${figure(limit.characters)} characters` : undefined;
}

/** The same for a value, as JSON would write it. It stops at the first limit, so any value is measured quickly. */
export function excessOf(root: unknown, limit: Size = maxReplySize): string | undefined {
  const size: Size = { characters: 0, values: 0, nesting: 0 };
  const isPast = (given: unknown, depth: number): boolean => {
    // A buffer's `toJSON` would first make an array of all its bytes.
    const converts = !ArrayBuffer.isView(given) && typeof (given as Date | undefined)?.toJSON === "function";
    const value: unknown = converts ? (given as Date).toJSON() : given;
    size.values++;
    size.characters += typeof value === "string" ? value.length || 1 : 1;
    if (typeof value !== "object" || value === null) return excessOfSize(size, limit) !== undefined;
    size.nesting = Math.max(size.nesting, depth + 1);
    if (ArrayBuffer.isView(value)) size.characters += value.byteLength;
    if (excessOfSize(size, limit)) return true;
    if (ArrayBuffer.isView(value)) return false;
    if (Array.isArray(value)) return value.findIndex((item) => isPast(item, depth + 1)) >= 0;
    return Object.keys(value).some((key) => {
      size.characters += key.length;
      return isPast((value as Record<string, unknown>)[key], depth + 1);
    });
  };
  isPast(root, 0);
  return excessOfSize(size, limit);
}
