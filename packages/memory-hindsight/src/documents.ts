import { isDeepStrictEqual } from "node:util";
import { type CheckedRecord, replacedId, type StoredMemory } from "@espalier/memory-core";
import { z } from "zod";
import { documentIdOf, hashOf } from "./names.js";
import type { Document, Fact } from "./replies.js";

const stampKey = "espalier";
/** The server cannot search metadata, so a correction's document has this tag besides its own. */
export const correctionTag = "espalier:correction";

/** What the store adds to a document's metadata. The server copies it to each fact of the document. */
const stampSchema = z.object({
  id: z.string(),
  timestamp: z.string(),
  /** The operation that wrote this version. */
  operation: z.string(),
  /** How many operations had failed to write it before that one. */
  failures: z.number().optional(),
  /** The hash and the o200k size of the text. */
  hash: z.string(),
  tokens: z.number(),
  /** Whether the store added the tag of a correction. */
  tagged: z.boolean().optional(),
  /** The originals, kept only when the server would alter them. */
  text: z.string().optional(),
  metadata: z.record(z.string(), z.string()).optional(),
});
export type Stamp = z.output<typeof stampSchema>;

/** The server drops most control characters, lone surrogates, and what looks like its mark for an attachment. */
const unstorable = /(?![\t\n\r])[\p{Cc}\p{Cs}]|⟦(?=hs-att:)/gu;
export const storable = (text: string): string => text.replace(unstorable, " ");

/** JSON that the server leaves as it is. */
export const storableJson = (value: unknown): string =>
  JSON.stringify(value).replace(unstorable, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Text of which nothing is storable would be refused as blank. */
const contentOf = (text: string): string => (storable(text).trim() ? storable(text) : storableJson(text));

/** The item of a retain request that makes `record` one document. */
export function itemOf(
  record: CheckedRecord,
  write: { operation: string; failures?: number; tokens: number; now: string },
): object {
  const { id, text, tags, timestamp = write.now } = record;
  const content = contentOf(text);
  const metadata = Object.fromEntries(
    Object.entries(record.metadata)
      .map(([key, value]) => [storable(key), storable(value)])
      .filter(([key]) => key !== stampKey),
  );
  const stamp: Stamp = {
    id,
    timestamp,
    operation: write.operation,
    failures: write.failures,
    hash: hashOf(text),
    tokens: write.tokens,
    tagged: replacedId(record) && !tags.includes(correctionTag) ? true : undefined,
    text: content === text ? undefined : text,
    metadata: isDeepStrictEqual(metadata, record.metadata) ? undefined : record.metadata,
  };
  return {
    document_id: documentIdOf(id),
    update_mode: "replace",
    content,
    tags: stamp.tagged ? [...tags, correctionTag] : tags,
    metadata: { ...metadata, [stampKey]: storableJson(stamp) },
    // The server takes the first and the last year for placeholders, and refuses them.
    timestamp: /^(0001|9999)-/.test(timestamp) ? "unset" : timestamp,
    // Whatever the bank's default, no observation may join what was learned under different tags.
    observation_scopes: "combined",
  };
}

type Metadata = Fact["metadata"];

/** Undefined for what another client wrote, even if it copied a stamp from another document. */
export function stampIn(metadata: Metadata, documentId: string | null | undefined): Stamp | undefined {
  try {
    const stamp = stampSchema.parse(JSON.parse(String(metadata?.[stampKey])));
    return documentIdOf(stamp.id) === documentId ? stamp : undefined;
  } catch {
    return undefined;
  }
}

interface Source {
  documentId: string;
  text: string;
  tags: string[];
  metadata: Metadata;
  date: string | null | undefined;
}

function memoryOf(bank: string, { documentId, text, tags, metadata, date }: Source): StoredMemory {
  const stamp = stampIn(metadata, documentId);
  const plain = Object.entries(metadata ?? {}).filter(
    (entry): entry is [string, string] => typeof entry[1] === "string" && !(stamp && entry[0] === stampKey),
  );
  return {
    bank,
    id: stamp?.id ?? documentId,
    text: stamp?.text !== undefined && contentOf(stamp.text) === text ? stamp.text : text,
    tags: stamp?.tagged ? tags.filter((tag) => tag !== correctionTag) : tags,
    metadata: stamp?.metadata ?? Object.fromEntries(plain),
    timestamp: stamp?.timestamp ?? new Date(Date.parse(date ?? "") || 0).toISOString(),
  };
}

/** The text is empty on a server that is set to keep no documents' text. */
export function memoryOfDocument(bank: string, document: Document): StoredMemory {
  return memoryOf(bank, {
    documentId: document.id,
    text: document.original_text ?? "",
    tags: document.tags,
    metadata: document.document_metadata,
    date: document.retain_params?.event_date ?? document.created_at,
  });
}

/** The fact's own text, under the id of its document if it has one. */
export function memoryOfFact(
  bank: string,
  { id, document_id, text, tags, metadata, mentioned_at }: Fact,
): StoredMemory {
  return memoryOf(bank, { documentId: document_id ?? id, text, tags, metadata, date: mentioned_at });
}

/** Whether writing `record` would change nothing. A record without a timestamp agrees with any. */
export function holds(document: Document, record: CheckedRecord): boolean {
  const stored = memoryOfDocument(record.bank, document);
  const textHash = stored.text ? hashOf(stored.text) : stampIn(document.document_metadata, document.id)?.hash;
  return (
    textHash === hashOf(record.text) &&
    (record.timestamp ?? stored.timestamp) === stored.timestamp &&
    isDeepStrictEqual([stored.tags, stored.metadata], [record.tags, record.metadata])
  );
}

/**
 * The id of the operation that puts `record` in place of `replaces`. Writers that see the same document and want the
 * same record get the same id, so the server does the work once. `turn` counts the ids that are used up.
 */
export function operationIdOf(
  record: CheckedRecord,
  { replaces, turn }: { replaces?: Document; turn: number },
): string {
  const { bank, id, text, tags, timestamp } = record;
  const metadata = Object.entries(record.metadata).sort(([a], [b]) => (a < b ? -1 : 1));
  const hash = hashOf(JSON.stringify([bank, id, text, tags, metadata, timestamp, replaces?.updated_at, turn]));
  return hash.replace(/(.{8})(.{4}).(.{3}).(.{3})(.{12})/, "$1-$2-8$3-8$4-$5");
}
