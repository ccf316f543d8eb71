import type { CheckResult, MeasuredChange, NodeOutcome } from "../outcome.js";
import { byteLength, clip, defuse, fence, share } from "./text.js";

export const maxPacketBytes = 32_000;

/** The head is the runtime's word and is never cut. The details, indented below it, shrink to fit. */
export interface Entry {
  head: string;
  details: string[];
}

/** Whether the heads of this many nodes leave room for the notes and checks, whatever their outcomes. */
export function fitsInPacket(ids: readonly string[]): boolean {
  const longestHead = "- : runtime_failed (invalid_subworkflow)\n".length;
  return ids.reduce((bytes, id) => bytes + id.length + longestHead, 0) <= maxPacketBytes - 4000;
}

const listed = (label: string, items: readonly string[] | undefined): string[] =>
  items?.length ? [`${label}: ${items.join(" | ")}`] : [];

function describeChange({ files, merged }: MeasuredChange): string {
  const figures = files.map(
    (file) => `${file.path} (${file.status}, ${file.binary ? "binary" : `+${file.added} -${file.removed}`})`,
  );
  return `measured change, ${merged ? "merged" : "NOT merged"}, ${files.length} file(s): ${figures.join(", ")}`;
}

/** `questions` are those that the node put to its author. */
export function outcomeEntry(
  outcome: NodeOutcome,
  questions: readonly { text: string; fallback?: string }[] = [],
): Entry {
  const { node, status, code, role, work, verdict, change, acceptance = [] } = outcome;
  const unchanged = work === "execute" && status !== "skipped" ? ["measured change: none"] : [];
  return {
    head: `${node}: ${status}${code ? ` (${code})` : ""}${verdict && !code ? `, verdict ${verdict}` : ""}`,
    details: [
      `${role} ${work}, round ${outcome.generation + 1}: ${outcome.summary}`,
      ...(change ? [describeChange(change)] : unchanged),
      ...listed(
        "criteria",
        acceptance.map((judged) => `${judged.id} ${judged.status}`),
      ),
      ...listed(
        "evidence",
        acceptance.flatMap((judged) => judged.evidence),
      ),
      ...listed(
        "asked you",
        questions.map(({ text, fallback }) => `${text} (it went on with: ${fallback})`),
      ),
      ...listed("findings", outcome.findings),
      ...listed("needs", outcome.needs ? [outcome.needs] : []),
      ...listed("tried", outcome.tried),
      ...listed("artifacts", outcome.artifacts),
      ...listed("risks", outcome.risks),
      ...listed("lessons", outcome.lessons),
    ],
  };
}

export function checkEntry({ command, passed, exitCode, output }: CheckResult, when: string): Entry {
  const verdict = passed ? "passed" : `FAILED (${exitCode === null ? "ended early" : `exit ${exitCode}`})`;
  return {
    head: `check ${clip(JSON.stringify(command), 80)} ${when}: ${verdict}`,
    details: output.trim() ? [clip(output.trim(), passed ? 400 : 6000)] : [],
  };
}

/** One fenced block of at most `maxBytes`. Each entry is shortened to fit, and none is dropped. */
export function renderPacket(entries: readonly Entry[], maxBytes = maxPacketBytes): string {
  const heads = entries.map((entry) => `- ${defuse(entry.head)}`);
  const details = entries.map((entry) => entry.details.map((text) => defuse(text).replace(/\r\n?|\n/g, "\n  ")));
  const indent = "\n  ";
  const claims = details.map((texts) => texts.map((text) => indent.length + byteLength(text)));
  const room = maxBytes - byteLength(fence("agent_data", heads.join("\n")));
  const grants = share(
    claims.map((sizes) => sizes.reduce((sum, size) => sum + size, 0)),
    room,
  );
  const lines = heads.map((head, index) => {
    const sizes = share(claims[index] ?? [], grants[index] ?? 0);
    const kept = (details[index] ?? []).map((text, at) => clip(text, (sizes[at] ?? 0) - indent.length));
    return [head, ...kept.filter(Boolean)].join(indent);
  });
  return fence("agent_data", lines.join("\n"));
}
