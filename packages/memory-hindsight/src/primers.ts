import { isVisible, type Primer } from "@espalier/memory-core";
import pMap from "p-map";
import { storable, storableJson } from "./documents.js";
import { ask, type Call, concurrency, find, findAll } from "./http.js";
import { bankPath, hashOf } from "./names.js";
import {
  type Directive,
  deletedSchema,
  directiveSchema,
  type MentalModel,
  mentalModelSchema,
  pageOf,
} from "./replies.js";
import { nameBank } from "./retain.js";

/**
 * A primer is a mental model, whose text only the server can write, or a text given to `putPrimer`. That one is kept
 * as an inactive directive, which the server neither searches nor obeys, and it outranks a model with the same id.
 */

const directiveName = /^espalier-primer(-json|-long)?:(.+)$/s;
/** A name holds 256 characters. A longer id than this goes into the content, on a line before the text. */
const maxNamedLength = 230;
const placeholder = "Generating content...";

type Written = { directiveId: string; primer: Primer };

function directiveOf({ id, text, tags }: Primer): object {
  const directive = (name: string, content: string) => ({
    name: `espalier-primer${name}`,
    content,
    tags,
    is_active: false,
  });
  if (id.length > maxNamedLength) return directive(`-long:${hashOf(id)}`, `${id}\n${storableJson(text)}`);
  return storable(text) === text ? directive(`:${id}`, text) : directive(`-json:${id}`, storableJson(text));
}

function decoded(json: string): string {
  try {
    return String(JSON.parse(json));
  } catch {
    return json;
  }
}

/** Newest first. Names are not unique on the server, so all readers and writers agree that the newest counts. */
function writtenIn(bank: string, directives: readonly Directive[]): Written[] {
  return directives
    .toSorted((a, b) => (a.created_at + a.id < b.created_at + b.id ? 1 : -1))
    .flatMap(({ id: directiveId, name, content, tags }) => {
      const [, form, named] = name.match(directiveName) ?? [];
      const [id, text = ""] = form === "-long" ? content.split("\n") : [named, content];
      return id ? [{ directiveId, primer: { bank, id, text: form ? decoded(text) : text, tags } }] : [];
    });
}

function primerOf(bank: string, model: MentalModel | undefined): Primer | undefined {
  if (!model?.content || ["", placeholder].includes(model.content.trim())) return undefined;
  return { bank, id: model.id, text: model.content, tags: model.tags };
}

async function readWritten(call: Call, bank: string): Promise<Written[]> {
  const directives = await findAll(call, {
    path: bankPath(bank, "directives"),
    query: { active_only: "false" },
    schema: pageOf(directiveSchema),
    keyOf: ({ id }) => id,
  });
  return writtenIn(bank, directives);
}

/** Undefined for an id that, in a path, would name something other than a mental model. */
const modelPath = (bank: string, id: string): string | undefined =>
  /^\.\.?$|\//.test(id) ? undefined : bankPath(bank, "mental-models", id);

async function readModel(call: Call, bank: string, id: string): Promise<Primer | undefined> {
  const path = modelPath(bank, id);
  if (!path) return undefined;
  return primerOf(bank, await find(call, { path, query: { detail: "content" }, schema: mentalModelSchema }));
}

async function remove(call: Call, bank: string, written: readonly Written[]): Promise<void> {
  for (const { directiveId } of written.toReversed()) {
    await find(call, { method: "DELETE", path: bankPath(bank, "directives", directiveId), schema: deletedSchema });
  }
}

export async function readPrimers(
  call: Call,
  { bank, ids, tags }: { bank: string; ids: readonly string[]; tags: readonly string[] },
): Promise<Primer[]> {
  if (ids.length === 0) return [];
  const written = await readWritten(call, bank);
  const read = (id: string) => written.find(({ primer }) => primer.id === id)?.primer ?? readModel(call, bank, id);
  const primers = await pMap(new Set(ids), read, { concurrency });
  return primers.filter((primer) => primer !== undefined).filter((primer) => isVisible(primer.tags, tags));
}

export async function listPrimers(call: Call, bank: string): Promise<Primer[]> {
  const models = await findAll(call, {
    path: bankPath(bank, "mental-models"),
    query: { detail: "content" },
    schema: pageOf(mentalModelSchema),
    keyOf: ({ id }) => id,
  });
  const written = await readWritten(call, bank);
  const weakestFirst = [
    ...models.flatMap((model) => primerOf(bank, model) ?? []),
    ...written.map(({ primer }) => primer).reverse(),
  ];
  const byId = new Map(weakestFirst.map((primer) => [primer.id, primer]));
  return [...byId.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
}

/** Adds the new text before it removes the old, so a reader always finds one. */
export async function putPrimer(call: Call, primer: Primer): Promise<void> {
  const { bank, id } = primer;
  await nameBank(call, bank);
  const path = bankPath(bank, "directives");
  await ask(call, { method: "POST", path, body: directiveOf(primer), schema: directiveSchema });
  const versions = (await readWritten(call, bank)).filter((each) => each.primer.id === id);
  await remove(call, bank, versions.slice(1));
}

export async function forgetPrimer(call: Call, { bank, id }: { bank: string; id: string }): Promise<boolean> {
  const versions = (await readWritten(call, bank)).filter(({ primer }) => primer.id === id);
  const path = modelPath(bank, id);
  const hadModel = path && (await find(call, { method: "DELETE", path, schema: deletedSchema }));
  await remove(call, bank, versions);
  return versions.length > 0 || Boolean(hadModel);
}
