import { createHash } from "node:crypto";

/** The server's limit on a bank id. */
const maxBytes = 192;
const hashSuffix = /~[0-9a-f]{32}$/;

export const hashOf = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 32);

/** Whether the server can take this name as one part of a path, and it cannot be taken for a hashed name. */
const isPlain = (name: string): boolean =>
  Buffer.byteLength(name) <= maxBytes && !/^_|^\.\.?$|[/\\]/.test(name) && !hashSuffix.test(name);

function hashed(name: string): string {
  const words = name.match(/[\p{L}\p{N}]+/gu) ?? [];
  return `${[...words.join("-")].slice(0, 39).join("")}~${hashOf(name)}`;
}

/** The name itself where the server allows it, else its words and a hash. No two names share an id. */
export const bankIdOf = (bank: string): string => (isPlain(bank) ? bank : hashed(bank));

/** A hashed bank keeps its name as its display name. */
export const bankNameOf = ({ bank_id, name }: { bank_id: string; name?: string | null }): string =>
  name && bankIdOf(name) === bank_id ? name : bank_id;

/** Some releases key a chunk as `bank_document_index`, so an underscore here could collide with another bank. */
export const documentIdOf = (id: string): string => (isPlain(id) && !id.includes("_") ? id : hashed(id));

/** False for an id that another client chose and that, in a path, would name something other than its document. */
export const isAddressable = (documentId: string): boolean =>
  !/(^|\/)\.{0,2}(\/|$)|\/(chunks|history|reprocess)$/.test(documentId);

/** The documents that an id may stand for: ours, and one that another client wrote under that very id. */
export function documentIdsFor(id: string): string[] {
  const ours = documentIdOf(id);
  return ours !== id && isAddressable(id) && !hashSuffix.test(id) ? [ours, id] : [ours];
}

export const bankPath = (bank: string, ...rest: string[]): string =>
  `/v1/default/banks/${[bankIdOf(bank), ...rest].map(encodeURIComponent).join("/")}`;
