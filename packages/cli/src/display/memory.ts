// What a run recalled and learned, for its report.

import type { RunReport, TaskView } from "@espalier/trellis-runtime";
import { count } from "@espalier/trellis-runtime/projection";
import { first, type Section } from "./format.js";
import { oneLine } from "./terminal.js";

type Retained = NonNullable<TaskView["retained"]>[number];

const mostShown = 5;

const distinct = <Item extends { bank: string; id: string }>(items: readonly Item[]): Item[] => [
  ...new Map(items.map((item) => [`${item.bank}\n${item.id}`, item])).values(),
];

function recalledLines(tasks: RunReport["tasks"]): string[] {
  const recollections = tasks.flatMap(({ recalled }) => recalled ?? []);
  const primers = distinct(recollections.flatMap(({ primers }) => primers)).map(({ id }) => `primer ${oneLine(id)}`);
  const memories = distinct(recollections.flatMap(({ memories }) => memories)).map(({ id, shortId, text = "" }) =>
    oneLine(`${shortId ?? id} ${text}`, 160),
  );
  return first([...primers, ...memories], mostShown);
}

function learnedLine({ text, metadata: { outcome, replaces } = {} }: Retained): string {
  const label = [outcome, replaces && "a correction"].filter(Boolean).join(", ");
  return oneLine(label ? `(${label}) ${text}` : text, 400);
}

function learnedLines(tasks: RunReport["tasks"]): string[] {
  const all = distinct(tasks.flatMap(({ retained = [] }) => retained));
  const lessons = all.filter(({ metadata }) => metadata?.kind !== "digest");
  const digests = all.length - lessons.length;
  return [
    ...first(lessons.map(learnedLine), mostShown),
    ...(digests > 0 ? [`${count(digests, "summary", "summaries")} of the work`] : []),
  ];
}

/** Nothing for a run without memory. */
export function memorySections({ run, tasks }: RunReport): Section[] {
  const policies = tasks.flatMap(({ descriptor }) => descriptor.memoryConfig ?? []);
  const orNothing = (lines: string[], expected: boolean): string[] =>
    lines.length > 0 ? lines.map((line) => `- ${line}`) : expected ? ["Nothing."] : [];
  const isOver = run.status === "succeeded" || run.status === "failed";
  return [
    [
      "Recalled",
      orNothing(
        recalledLines(tasks),
        tasks.some(({ recalled }) => recalled),
      ),
    ],
    ["Learned", orNothing(learnedLines(tasks), isOver && policies.some(({ retain }) => retain === "on-complete"))],
  ];
}
