import { createHash } from "node:crypto";

/** A hash of JSON, in hexadecimal. */
export function hashOf(value: unknown, length = 32): string {
  return createHash("sha256")
    .update(JSON.stringify(value ?? null))
    .digest("hex")
    .slice(0, length);
}
