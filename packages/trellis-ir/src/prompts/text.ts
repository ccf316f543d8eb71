const encoder = new TextEncoder();
const decoder = new TextDecoder();

export function byteLength(text: string): number {
  return encoder.encode(text).length;
}

const gap = " […] ";

/** At most `maxBytes` of UTF-8. It keeps the start and the end, where a log has its cause and its verdict. */
export function clip(text: string, maxBytes: number): string {
  const bytes = encoder.encode(text);
  if (bytes.length <= maxBytes) return text;
  const half = Math.floor((maxBytes - byteLength(gap)) / 2);
  if (half < 4) return "";
  const continues = (at: number): boolean => ((bytes[at] ?? 0) & 0xc0) === 0x80;
  let [end, start] = [half, bytes.length - half];
  while (continues(end)) end--;
  while (continues(start)) start++;
  return decoder.decode(bytes.subarray(0, end)) + gap + decoder.decode(bytes.subarray(start));
}

/** Divides a budget so that small claims are met in full and the large ones share the rest equally. */
export function share(claims: readonly number[], budget: number): number[] {
  let left = Math.max(0, budget);
  const granted = claims.map(() => 0);
  const bySize = [...claims.entries()].sort(([, one], [, other]) => one - other);
  for (const [rank, [index, claim]] of bySize.entries()) {
    const grant = Math.min(claim, Math.floor(left / (claims.length - rank)));
    granted[index] = grant;
    left -= grant;
  }
  return granted;
}

const fenceTags = ["task_goal", "task_criteria", "user_request", "user_words", "conventions", "agent_data"] as const;
const fenceTag = new RegExp(`<(?=\\s*(?:/\\s*)?(?:${fenceTags.join("|")}))`, "gi");

/** Text in which nothing opens or closes one of our fences. */
export function defuse(text: string): string {
  return text.replace(fenceTag, "&lt;");
}

export function fence(tag: (typeof fenceTags)[number], text: string): string {
  return `<${tag}>\n${defuse(text)}\n</${tag}>`;
}

/** Joins the parts that are present as paragraphs. */
export function paragraphs(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join("\n\n");
}
