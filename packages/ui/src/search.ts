/** Whether each word of the query is somewhere in the texts, whatever its case. An empty query matches all. */
export function hasEveryWord(texts: readonly (string | undefined)[], query: string): boolean {
  const haystack = texts.join("\n").toLowerCase();
  return query
    .toLowerCase()
    .split(/\s+/)
    .every((word) => haystack.includes(word));
}
