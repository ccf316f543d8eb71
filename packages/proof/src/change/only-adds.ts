// Decides whether a new version of a test file keeps all that the old one had, and adds nothing that can affect it.

import type { Block, Item, Language, Outline } from "./outline.js";
import { descendants, hashOf, partsOf, type Syntax } from "./syntax.js";

/** How many changed items of the same name are tried as the new form of an old one. */
const maxCandidates = 8;

/** The lists that are used for nothing but their cases. A new element of such a list is a new test. */
function tablesOf({ node: root, language }: Outline): Set<Syntax> {
  const nodes = descendants(root);
  const iterated = new Set(nodes.flatMap((node) => language.casesOf(node) ?? []));
  const isLookUp = (name: Syntax): boolean =>
    root.text[name.to - root.from] === "[" || root.text.endsWith("...", name.from - root.from);
  const assigned = new Map(nodes.map((node) => language.assignment(node) ?? [undefined, undefined]));
  const otherUses = new Set(
    nodes
      .filter((node) => language.uses.test(node.type) && !iterated.has(node) && !assigned.has(node) && !isLookUp(node))
      .map(textOf),
  );
  const iteratedNames = new Set([...iterated].map(textOf));
  const named = [...assigned].flatMap(([name, value]) =>
    name && value && iteratedNames.has(name.text) && !otherUses.has(name.text) ? [value] : [],
  );
  return new Set([...iterated, ...named].flatMap((node) => language.listOf(node) ?? []));
}

const textOf = (node: Syntax): string => node.text;

function isSubsequence(old: string[], now: string[]): boolean {
  let at = 0;
  for (const row of now) if (row === old[at]) at++;
  return at === old.length;
}

function groupBy(items: Item[], keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  return groups;
}

const importsOf = (items: Item[]): [name: string, source: string][] =>
  items.flatMap(({ names, sources = [] }) => sources.map((source, at): [string, string] => [names[at] ?? "", source]));

const isIntrusive = (item: Item): boolean => item.intrusive === true || (item.block?.items.some(isIntrusive) ?? false);

class Comparison {
  private readonly language: Language;
  private readonly tables: Set<Syntax>;

  constructor(
    private readonly base: Outline,
    result: Outline,
  ) {
    this.language = result.language;
    this.tables = tablesOf(result);
  }

  blockGrows(old: Block, now: Block): boolean {
    const added = this.addedItems(old.items, now.items);
    if (!added || added.some((item) => item.kind === "other" || isIntrusive(item))) return false;
    const [oldImports, newImports] = [importsOf(old.items), importsOf(now.items)];
    const [had, has] = [new Set(oldImports.map(String)), new Set(newImports.map(String))];
    if (![...had].every((entry) => has.has(entry))) return false;
    const imported = newImports.filter((entry) => !had.has(String(entry)));
    const taken = this.namesIn(old);
    // An import of a name that is imported already, as `import a.b` after `import a.c`, has no name.
    return [...added.flatMap((item) => item.names), ...imported.map(([name]) => name)].every(
      (name) => name === "" || !taken.has(name),
    );
  }

  /** The items that have no old form, imports aside. Undefined if an old item has no new form. */
  private addedItems(old: Item[], now: Item[]): Item[] | undefined {
    const [before = [], after = []] = [old, now].map((items) => items.filter((item) => item.kind !== "import"));
    const byHash = groupBy(after, (item) => hashOf(item.node));
    const changed = before.filter((item) => !byHash.get(hashOf(item.node))?.pop());
    const keyOf = (item: Item): string => JSON.stringify([item.kind, item.title?.text, item.names]);
    const byName = groupBy([...byHash.values()].flat(), keyOf);
    for (const item of changed) {
      const candidates = byName.get(keyOf(item)) ?? [];
      const at = candidates.slice(0, maxCandidates).findIndex((other) => this.itemGrows(item, other));
      if (at === -1) return undefined;
      candidates.splice(at, 1);
    }
    return [...byName.values()].flat();
  }

  private itemGrows(old: Item, now: Item): boolean {
    const grows = (before: Syntax, after: Syntax | undefined): boolean => {
      if (!after) return false;
      if (hashOf(before) === hashOf(after)) return true;
      if (before === old.block?.node && after === now.block?.node) return this.blockGrows(old.block, now.block);
      if (before.type !== after.type) return false;
      if (this.tables.has(after)) return isSubsequence(partsOf(before).map(hashOf), partsOf(after).map(hashOf));
      const { length } = before.children;
      return (
        length > 0 &&
        length === after.children.length &&
        before.children.every((child, at) => grows(child, after.children[at]))
      );
    };
    return grows(old.node, now.node);
  }

  /** The names that the block defines or takes from outside. A new definition of one would take its place. */
  private namesIn({ node, items }: Block): Set<string> {
    const nodes = descendants(node);
    const local = new Set(nodes.filter(({ type }) => this.language.binds?.test(type)).map(textOf));
    const member = node === this.base.node ? undefined : this.language.usesMember;
    const free = nodes.filter(
      ({ type, text }) => type === member || (this.language.uses.test(type) && !local.has(text)),
    );
    return new Set([...free.map(textOf), ...items.flatMap((item) => item.names)]);
  }
}

export const onlyAdds = (base: Outline, result: Outline): boolean =>
  new Comparison(base, result).blockGrows(base, result);

/** The entries of a snapshot file of Jest, Vitest, node:test or Syrupy, with the header as the first. */
const entriesOf = (text: string): string[] => text.split(/^(?=exports\[|# name: )/m).map((entry) => entry.trim());

export function onlyAddsSnapshots(base: string, result: string): boolean {
  const [old, now] = [new Set(entriesOf(base)), entriesOf(result)];
  const nameOf = (entry: string): string => entry.split(/\n|`\] = /, 1)[0] ?? "";
  const names = new Set([...old].map(nameOf));
  const added = now.filter((entry) => !old.has(entry));
  const isNewEntry = (entry: string): boolean => /^(exports\[|# name: )/.test(entry) && !names.has(nameOf(entry));
  return new Set(now.filter((entry) => old.has(entry))).size === old.size && added.every(isNewEntry);
}
