import { createHash } from "node:crypto";
import type { Pause } from "../indexed/storage.js";

/** SQL that is ready to send. */
export class Sql {
  constructor(readonly text: string) {}
}

type Value = Sql | string | number | readonly number[] | Float32Array;

/** One transaction. */
export interface Session {
  /** The rows of the last statement. */
  query<Row = unknown>(statements: Sql): Promise<Row[]>;
  pause: Pause;
  /** The number of the project whose banks it reads and writes. */
  project: number;
}

function literalOf(value: Value): string {
  if (value instanceof Sql) return value.text;
  if (typeof value === "number") return `(${value})`;
  if (typeof value !== "string") return `'{${value.join()}}'`;
  // An E string is read the same way whatever the server's settings. No caller's string holds NUL.
  return `E'${value.replace(/['\\]/g, "$&$&")}'`;
}

/**
 * Values become quoted literals, so that a statement travels as one message. With bound parameters it is several, and
 * no timeout of Postgres 14 ends the wait between them: a client suspended there would keep its locks for ever.
 */
export function sql(parts: TemplateStringsArray, ...values: Value[]): Sql {
  return new Sql(String.raw({ raw: parts }, ...values.map(literalOf)));
}

export const json = (value: unknown): Sql => sql`${JSON.stringify(value)}::json`;

/** An index entry holds 2,700 bytes, so an id, a run or a set of tags is indexed by this. */
export const hashOf = (...texts: string[]): string =>
  createHash("sha256").update(texts.join("\n")).digest("base64url").slice(0, 32);

/** The same, and different in each project. No bank's name is empty, so no other hash starts as a later project's does. */
export const hashIn = ({ project }: Pick<Session, "project">, ...texts: string[]): string =>
  project === 0 ? hashOf(...texts) : hashOf("", String(project), ...texts);
