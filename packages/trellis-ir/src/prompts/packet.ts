import type { CheckResult, MeasuredChange, NodeOutcome } from "../outcome.js";
import { listPaths } from "../paths.js";
import { describeSecrets } from "../settle.js";
import { byteLength, clip, defuse, fence, share } from "./text.js";

export const maxPacketBytes = 32_000;
const longestCode = "invalid_subworkflow".length;

/** The head is the runtime's word and is never cut. The details, indented below it, shrink to fit. */
export interface Entry {
  head: string;
  details: string[];
}

/** Whether the heads of this many nodes leave room for the notes and checks, whatever their outcomes. */
export function fitsInPacket(ids: readonly string[]): boolean {
  const longestHead = "- : runtime_failed ()\n".length + longestCode;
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

/** The summary of a policy violation names the secrets itself. */
function notSaved({ code, change, leftOut = [] }: NodeOutcome): string[] {
  return [
    code !== "policy_violation" && change && describeSecrets(change),
    leftOut.length > 0 &&
      `written but NOT saved, being ignored by git, installed or copied in (a worker keeps an ignored file with git add -f): ${listPaths(leftOut)}`,
  ].filter((line) => typeof line === "string");
}

/** `questions` are those that the node put to its author. */
export function outcomeEntry(
  outcome: NodeOutcome,
  questions: readonly { text: string; fallback?: string }[] = [],
): Entry {
  const { node, status, code, role, work, verdict, change, acceptance = [] } = outcome;
  const unchanged = work === "execute" && status !== "skipped" ? ["measured change: none"] : [];
  return {
    head: `${node}: ${status}${code ? ` (${code.replace(/\W/g, "_").slice(0, longestCode)})` : ""}${verdict && !code ? `, verdict ${verdict}` : ""}`,
    details: [
      `${role} ${work}, generation ${outcome.generation}: ${outcome.summary}`,
      ...(change ? [describeChange(change)] : unchanged),
      ...notSaved(outcome),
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

/** The failing tests come first, by name and with their messages, and then the rest of the output. */
export function checkEntry(
  { command, passed, exitCode, output, tests, failures = [] }: CheckResult,
  when: string,
): Entry {
  const verdict = passed ? "passed" : `FAILED (${exitCode === null ? "ended early" : `exit ${exitCode}`})`;
  const counts = tests ? `; tests: ${tests.passed} passed, ${tests.failed} failed, ${tests.skipped} skipped` : "";
  const named = failures.map(
    ({ name, message }) => `FAILED ${clip(name, 400)}\n${clip(message, Math.max(300, 4000 / failures.length))}`,
  );
  const room = passed ? (tests ? 0 : 400) : failures.length > 0 ? 2000 : 6000;
  return {
    head: `check ${clip(JSON.stringify(command), 80)} ${when}: ${verdict}${counts}`,
    details: [...named, clip(output.trim(), room)].filter(Boolean),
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
