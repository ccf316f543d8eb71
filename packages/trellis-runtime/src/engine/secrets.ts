// Keeps secrets out of prompts, the journal and all that is read from the journal.
//
// A secret in text from an agent, a command or a person is *removed*: a mark takes its place for good. A secret in the
// workflow's own data, which is its input and the outputs of its functions, is *withheld*: the mark then holds a digest,
// by which `restore` gives the workflow's code the real value again. The value itself is never stored.

import { Redactor, redactionMark } from "@espalier/memory-core";
import type { Agent } from "@espalier/tool-context";
import { secretValuesOf, secretValuesOfProject } from "@espalier/workspace";
import { EspalierError } from "../errors.js";
import { hashOf } from "../hash.js";
import type { RunEvent, TaskDescriptor } from "../journal/events.js";
import type { AttemptResult } from "./task-spec.js";

const withheldMark = /\[redacted:[\da-f]{16}\]/g;
const gitId = /^([\da-f]{40}|[\da-f]{64})$/;

/** The values that this process can restore, by their marks. */
const restorable = new Map<string, string>();

function markOf(secret: string): string {
  const mark = `[redacted:${hashOf(["withheld", secret], 16)}]`;
  restorable.set(mark, secret);
  return mark;
}

/** Changes each string and key of plain data. What does not change is returned itself, and not copied. */
function mapStrings<Value>(value: Value, change: (text: string) => string): Value {
  if (typeof value === "string") return change(value) as Value;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    const items = value.map((item) => mapStrings(item, change));
    return items.some((item, index) => !Object.is(item, value[index])) ? (items as Value) : value;
  }
  if (typeof (value as { toJSON?: unknown }).toJSON === "function") return value;
  let changed = false;
  const entries = Object.entries(value).map(([key, part]) => {
    const entry = [change(key), mapStrings(part, change)];
    changed ||= entry[0] !== key || !Object.is(entry[1], part);
    return entry;
  });
  return changed ? Object.fromEntries(entries) : value;
}

/** The fields of each event that hold free text which has come by no other way than `Secrets.event`. */
const freeText: { [Event in RunEvent as Event["type"]]?: (keyof Event)[] } = {
  "run.warning": ["message"],
  "task.started": ["meta"],
  "tool.started": ["input"],
  "question.asked": ["text", "fallback"],
  "question.answered": ["answer"],
  "approval.requested": ["message"],
  "approval.decided": ["reason"],
};

interface SecretSources {
  cwd?: string;
  include?: readonly string[];
  sandbox?: boolean | { env?: readonly string[] };
}

/** The secrets of one project: those of the environment and of its files, and whatever has the shape of a token. */
export class Secrets {
  private readonly redactor = new Redactor();
  private readonly agents = new WeakSet<Agent>();

  constructor({ cwd, include, sandbox }: SecretSources = {}) {
    const ofVariables = secretValuesOf(process.env, typeof sandbox === "object" ? sandbox.env : []);
    this.add([...ofVariables, ...(cwd === undefined ? [] : secretValuesOfProject(cwd, include))]);
  }

  /** Adds the keys that these agents were given. */
  addKeysOf(agents: Iterable<Agent>): void {
    for (const agent of agents) {
      if (!agent.credentials || this.agents.has(agent)) continue;
      this.agents.add(agent);
      this.add(secretValuesOf(agent.credentials()));
    }
  }

  /** Text or plain data without its secrets. It loses the digests too, so no agent can have a value restored. */
  remove<Value>(value: Value): Value {
    return mapStrings(value, (text) => this.redactor.replace(text.replace(withheldMark, redactionMark)));
  }

  /** Plain data without its secrets, in a form that `restore` can undo. */
  withhold<Value>(value: Value): Value {
    return mapStrings(value, (text) => this.redactor.replace(text, markOf));
  }

  /** The result of an attempt, as it is journaled and as later steps get it. */
  result({ kind }: TaskDescriptor, result: AttemptResult): AttemptResult {
    const [output, failure] = [this.output(kind, result.output), this.remove(result.failure)];
    return output === result.output && failure === result.failure ? result : { ...result, output, failure };
  }

  event(event: RunEvent): RunEvent {
    let clean = event;
    for (const field of (freeText[event.type] ?? []) as (keyof RunEvent)[]) {
      const value = this.remove(event[field]);
      if (value !== event[field]) clean = { ...clean, [field]: value } as RunEvent;
    }
    return clean;
  }

  private output(kind: TaskDescriptor["kind"], output: unknown): unknown {
    if (kind === "agent") return this.remove(output);
    if (kind === "run") return this.withhold(output);
    // The runtime's own steps name commits, and a variable such as DEPLOY_KEY may hold the id of one.
    return mapStrings(output, (text) => (gitId.test(text) ? text : this.withhold(text)));
  }

  private add(values: readonly string[]): void {
    for (const form of this.redactor.add(values)) markOf(form);
  }
}

export function hasWithheld(value: unknown): boolean {
  return mapStrings(value, (text) => text.replace(withheldMark, "")) !== value;
}

/**
 * The data with the secrets that were withheld from it. A process that did not withhold them itself finds them among the
 * project's secrets or in its environment. `what` names the data, for the error when one is in neither.
 */
export function restore<Value>(value: Value, what: string): Value {
  return mapStrings(value, (text) =>
    text.replace(withheldMark, (mark) => {
      if (!restorable.has(mark)) {
        const secrets = new Secrets();
        for (const variable of Object.values(process.env)) {
          markOf(variable ?? "");
          secrets.withhold(variable);
        }
      }
      const secret = restorable.get(mark);
      if (secret !== undefined) return secret;
      throw new EspalierError(
        "secret_unavailable",
        `${what} held a secret, which the journal does not store (${mark}). Put the same value in an environment variable of any name and try again, or start a new run.`,
      );
    }),
  );
}

/** Added to a prompt that holds a mark, so that no agent copies the mark and no reviewer overlooks what it stands for. */
export const markNote = `${redactionMark} above stands for a secret, such as a token or a password, that was removed from this prompt. The files hold the real text, so never write the mark into one. A line that a change adds with this mark adds a secret to the repository.`;

/** The warning for a workflow that may have counted on a secret's getting through. */
export function removalWarning(place: string): RunEvent {
  const message = `A secret in ${place} was replaced with ${redactionMark}. Where work needs a credential, have a function task or a tool read it from the environment.`;
  return { type: "run.warning", message };
}
