import { hash } from "node:crypto";

/** A hash of JSON, in hexadecimal. */
export function hashOf(value: unknown, length = 32): string {
  return hash("sha256", JSON.stringify(value ?? null)).slice(0, length);
}
