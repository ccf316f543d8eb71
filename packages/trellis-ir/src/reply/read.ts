import type { ZodType } from "zod";
import { type Diagnostic, firstProblems } from "../diagnostic.js";
import { canDelegate } from "../fuel.js";
import { readDraft, toProgram } from "../program/draft.js";
import { type ProgramRules, problem } from "../program/rules.js";
import { checkProgram } from "../program/validate.js";
import type { Assignment, Reply } from "../protocol.js";
import { checkAnswer } from "../settle.js";
import { extractJson, type RawReply } from "./extract.js";
import { replySchema } from "./schemas.js";
import { checkShape, isRecord } from "./shape.js";

export interface Turn {
  assignment: Assignment;
  /** Given for an author. A worker has none and cannot delegate. */
  rules?: ProgramRules;
  /** The schema of the root's `result`. */
  result?: ZodType;
}

export type Reading =
  /** Nulls are gone, paths are in normal form, and no container has a single child. `result` is still JSON. */
  | { ok: true; reply: Reply }
  /** `raw` is the reply as it was sent. `delegated` says whether it was meant as a program. */
  | { ok: false; diagnostics: Diagnostic[]; raw: string; delegated: boolean };

function turnDelegates({ rules }: Turn): boolean {
  return rules !== undefined && canDelegate(rules);
}

export function schemaFor(turn: Turn): ZodType {
  return replySchema({ delegates: turnDelegates(turn), result: turn.result });
}

function withoutNulls<Value extends object>(value: Value): Value {
  return Object.fromEntries(
    Object.entries(value).filter(([key, field]) => field !== null || key === "result"),
  ) as Value;
}

/** Reads and validates one reply, from scratch. It reports all problems at once and never throws on a model's text. */
export function readReply(raw: RawReply, turn: Turn): Reading {
  const found = extractJson(raw, { keys: ["outcome"] });
  if (!found.ok) return { ok: false, diagnostics: [found.diagnostic], raw: found.raw, delegated: false };

  const outcome = isRecord(found.value) && isRecord(found.value.outcome) ? found.value.outcome : {};
  const delegated = outcome.tag === "subworkflow";
  const reject = (diagnostics: Diagnostic[]): Reading => ({
    ok: false,
    diagnostics: firstProblems(diagnostics),
    raw: (raw.output === undefined && raw.text) || JSON.stringify(found.value),
    delegated,
  });
  if (delegated && !turnDelegates(turn)) {
    return reject([
      problem("cannot_delegate", "outcome.tag", "This turn cannot delegate.", "Reply complete or blocked."),
    ]);
  }

  const shaped = checkShape(schemaFor(turn), found.value);
  const draft = delegated ? readDraft(outcome.root, "outcome.root") : undefined;
  const broken = draft && turn.rules ? firstProblems(checkProgram(draft, turn.rules)) : [];
  if (!shaped.ok) return reject([...shaped.diagnostics, ...broken]);

  const reply = withoutNulls(shaped.json as Reply);
  reply.outcome = withoutNulls(reply.outcome);
  if (reply.outcome.tag === "complete") broken.push(...firstProblems(checkAnswer(reply.outcome, turn.assignment)));
  if (broken.length > 0) return reject(broken);
  if (reply.outcome.tag === "subworkflow" && draft) reply.outcome.root = toProgram(draft);
  return { ok: true, reply };
}
