import { statementKey } from "../repeats/wording.js";
import type { MemoryStore } from "../store/contract.js";
import { codeOf } from "../store/records.js";
import { lessonsIn } from "./lessons.js";

type Address = { bank: string; id: string };

/** Takes a lesson out of the digests that list it, where it would outlive its own record. */
export async function unlistLesson(store: MemoryStore, { bank, id }: Address): Promise<void> {
  if (!id.startsWith("lesson-")) return;
  const all = await store.list({ bank }).catch((error: unknown) => {
    // A damaged memory keeps its bank from being listed, and to forget it is the way out.
    if (codeOf(error) === "store_refused") return [];
    throw error;
  });
  const lesson = all.find((memory) => memory.id === id && memory.metadata.kind === "lesson");
  if (!lesson) return;
  // The record has only the latest spelling.
  const key = statementKey(lesson.text);
  const isLesson = (text: string): boolean => statementKey(text) === key;
  const listing = all.filter(
    (memory) =>
      memory.metadata.kind === "digest" &&
      memory.tags.join() === lesson.tags.join() &&
      lessonsIn(memory.text).some(isLesson),
  );
  for (const digest of listing) {
    const lines = digest.text.split("\n").filter((line) => !(line.startsWith("- ") && isLesson(line.slice(2))));
    const text = lines.filter((line, at) => line !== "Lessons:" || lines[at + 1]?.startsWith("- ")).join("\n");
    // Written over, the digest would keep the lesson in its history.
    await store.forget({ bank, id: digest.id });
    if (/^(Outcome|Lessons|Findings):/m.test(text)) await store.retain([{ ...digest, text }]);
  }
}

/** Removes a memory, and a lesson from its digests too. False if the bank has no such memory. */
export async function forgetMemory(store: MemoryStore, address: Address): Promise<boolean> {
  await unlistLesson(store, address);
  return store.forget(address);
}
