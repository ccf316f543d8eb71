import {
  agentNodes,
  allocateFuel,
  authorPrompt,
  type Blocked,
  type Briefing,
  type Complete,
  canDelegate,
  type Entry,
  formatDiagnostic,
  type Node,
  nodeKey,
  outcomeEntry,
  type ProgramRules,
  type Reading,
  type Reply,
  roles,
  runtimeFailure,
  type Settlement,
  type Subworkflow,
  settle,
  type Turn,
} from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import type { Lane } from "../engine/lane.js";
import type { Step } from "../engine/stop.js";
import { runStep } from "../engine/task.js";
import type { TaskSpec } from "../engine/task-spec.js";
import { keyOf, type TaskKey, type TaskResult } from "../journal/events.js";
import type { Question } from "../steering/record.js";
import { ask, decisionOn } from "../steering/requests.js";
import { describeSchema } from "../workflow/props.js";
import { describeTask, type Job, type SettledNode, type TaskPlace, type TrellisRun } from "./job.js";
import { runProgram } from "./program.js";
import { askerOf, questionsOf } from "./questions.js";
import { recordSettlement } from "./settlement.js";
import { failedTurn, readTurn, takeTurn } from "./turn.js";

/** The caller's checks, which only the root answers to. */
export interface Examiner {
  /** Examines the head after a program. */
  examine(generation: number): Step<void>;
  /** Whether a `complete` would stand now. */
  satisfied(): boolean;
  entries(): Entry[];
}

export interface AuthorResult {
  settlement: Settlement;
  /** The root's `complete` rests on edits of its own, which are not in the result. */
  editedAlone: boolean;
  /** The turns of this author and all its descendants. */
  spent: number;
  /** That of its last turn. */
  generation: number;
}

type Rejection = Extract<Reading, { ok: false }>;
type Decision = { reply: Reply; call: TaskResult; task: TaskKey } | { failure: Settlement };

/** Why an author's last reply ends its work. */
function giveUp(rejection: Rejection, { couldRepair }: { couldRepair: boolean }): Settlement {
  const problems = rejection.diagnostics.map(formatDiagnostic).join(" ");
  const starved = rejection.diagnostics.every(({ code }) => code === "cannot_delegate" || code === "insufficient_fuel");
  if (starved)
    return runtimeFailure("fuel_exhausted", "It wanted to delegate more than its turns and generations allow.");
  if (!couldRepair) return runtimeFailure("fuel_exhausted", `No turn was left to repair its reply. ${problems}`);
  const code = rejection.delegated ? "invalid_subworkflow" : "invalid_return";
  return runtimeFailure(code, `Its reply was still not usable after a repair. ${problems}`);
}

/** The caller's settings that every result of the Trellis rests on. A resume compares them at the first turn. */
function pinned({ settings }: TrellisRun): Pick<TaskSpec, "inputs" | "agentNames"> {
  const { id: _id, budget: _budget, agents, outputs, ...rest } = settings;
  return { inputs: { ...rest, outputs: describeSchema(outputs.result) }, agentNames: agents };
}

class Author {
  private spent = 0;
  private generation = 0;
  /** A person's answer or rejection gives the root its generations anew, from this one. Its fuel stays as it is. */
  private freshFrom = 0;
  private readonly rejections: string[] = [];
  private notes: string | undefined;
  /** The runtime's answer to a `complete` that did not stand. */
  private objection: Entry | undefined;
  private ownChange: TaskResult["change"];
  private readonly outcomes: SettledNode[] = [];

  constructor(
    private readonly trellis: TrellisRun,
    private readonly lane: Lane,
    private readonly job: Job,
    private readonly examiner?: Examiner,
  ) {}

  run(): Step<AuthorResult> {
    return Effect.gen({ self: this }, function* () {
      for (; ; this.generation++) {
        const decision = yield* this.decide();
        if ("failure" in decision) return this.result(decision.failure);
        const { outcome: answer, notes } = decision.reply;
        this.notes = notes ?? this.notes;
        const { agent, change } = decision.call;
        this.ownChange = change ?? this.ownChange;
        const editedAlone = answer.tag === "complete" && this.editedAlone(change !== undefined);
        this.objection = answer.tag === "complete" ? this.objectTo(answer, editedAlone) : undefined;
        if (answer.tag === "subworkflow") yield* this.delegateIfApproved(answer);
        else if (answer.tag === "blocked" && (yield* this.isAnswered(answer, decision.task)))
          this.freshFrom = this.generation + 1;
        else if (!this.objection || !canDelegate(this.rules())) {
          // An author's own edits are never merged, and a root that was asked to execute is judged as any root is.
          const assignment = { ...this.job.assignment, work: "synthesize" as const };
          return this.result({ ...settle({ assignment, answer, change: this.ownChange }), agent }, editedAlone);
        }
      }
    });
  }

  /**
   * Whether the root did the job itself, which changes nothing. New files from an earlier turn are taken for scratch.
   * A nested author's edits are for its parent to weigh.
   */
  private editedAlone(editedThisTurn: boolean): boolean {
    const edited = editedThisTurn || (this.ownChange?.files.some((file) => file.status !== "added") ?? false);
    return edited && this.job.parent === undefined && this.lane.head === this.trellis.start;
  }

  private objectTo({ summary }: Complete, editedAlone: boolean): Entry | undefined {
    const fault = editedAlone
      ? "edits of your own are never merged, so nothing has changed"
      : this.examiner?.satisfied() === false && "the checks do not hold";
    return fault ? { head: `You replied complete, but ${fault}. Your summary was`, details: [summary] } : undefined;
  }

  private result(settlement: Settlement, editedAlone = false): AuthorResult {
    return { settlement, editedAlone, spent: this.spent, generation: this.generation };
  }

  private rules(): ProgramRules {
    const { limits, maxConcurrency, criticalExecutionPolicy, agents } = this.trellis.settings;
    const agentIds = Object.fromEntries(roles.map((role) => [role, agents[role].map((agent) => agent.id)]));
    return {
      limits,
      maxConcurrency,
      criticalExecutionPolicy,
      agentIds: agentIds as Record<keyof typeof agents, string[]>,
      depth: this.job.depth,
      paths: this.job.assignment.paths,
      generation: this.generation - this.freshFrom,
      // Once a node has run out of budget, what is left is for concluding.
      remaining: this.outcomes.some(({ code }) => code === "budget_exhausted") ? 0 : this.job.fuel - this.spent,
      earlierIds: this.outcomes.map((outcome) => outcome.node),
    };
  }

  /** One generation's turn and, if its reply is rejected, its one repair. */
  private decide(rejected?: Briefing["rejected"]): Step<Decision> {
    return Effect.gen({ self: this }, function* () {
      this.spent++;
      const { call, task, reading } = yield* this.ask(rejected);
      if (!reading) return { failure: failedTurn(call) as Settlement };
      if (reading.ok) return { reply: reading.reply, call, task };
      if (!rejected && this.spent < this.job.fuel) return yield* this.decide(reading);
      return { failure: { ...giveUp(reading, { couldRepair: rejected !== undefined }), agent: call.agent } };
    });
  }

  private ask(rejected: Briefing["rejected"]): Step<{ call: TaskResult; task: TaskKey; reading?: Reading }> {
    return Effect.gen({ self: this }, function* () {
      const { trellis, job, generation, examiner } = this;
      const { head } = this.lane;
      const isRoot = job.parent === undefined;
      const rules = this.rules();
      const result = isRoot ? trellis.settings.outputs.result : undefined;
      const turn: Turn = { assignment: job.assignment, rules, result };
      const fuel = { allocated: job.fuel, remaining: job.fuel - this.spent };
      const phase = rejected ? "repair" : generation === 0 ? "initial" : "continuation";
      const resultSchema = result && JSON.stringify(describeSchema(result));
      const place: TaskPlace = { phase, step: rejected ? "repair" : "author", generation, fuel };
      const task = describeTask(trellis, job, place);
      const call = yield* takeTurn(trellis, job, {
        ...(isRoot && phase === "initial" && pinned(trellis)),
        place,
        head,
        width: this.lane.width,
        turn,
        edits: false,
        prompt: (briefing) =>
          authorPrompt({
            ...briefing,
            rules,
            rejected,
            resultSchema,
            packet: this.packet(),
            fromUser: this.fromUser(),
            protectedPaths: trellis.run.protectedPaths,
            checked: examiner !== undefined,
          }),
      });
      if (call.error) return { call, task };

      const step = rejected ? "repair-validation" : "validation";
      const descriptor = describeTask(trellis, job, { phase: "validation", step, generation, fuel });
      const changes = [call, ...this.outcomes, ...job.inputs].map((known) => known.change);
      const evidence = {
        head,
        alsoKnown: changes.flatMap((change) => change?.files.map((file) => file.path) ?? []),
        dirs: [call.worktree?.dir],
      };
      const { output } = yield* runStep(trellis.run, { descriptor, head }, () =>
        readTurn(trellis, call, turn, evidence),
      );
      return { call, task, reading: output };
    });
  }

  private packet(): Entry[] {
    return [
      ...(this.notes ? [{ head: "Your notes", details: [this.notes] }] : []),
      ...this.outcomes.map((outcome) => outcomeEntry(outcome, this.questionsBy(outcome))),
      ...(this.examiner?.entries() ?? []),
      ...(this.objection ? [this.objection] : []),
    ];
  }

  private questionsBy({ generation, node }: SettledNode): Question[] {
    return questionsOf(this.trellis, nodeKey({ author: this.job.key, generation, node })).filter(
      ({ to }) => to === "author",
    );
  }

  private fromUser(): string[] {
    const answers = questionsOf(this.trellis, this.job.key).map(
      ({ text, answer }) =>
        `You asked ${JSON.stringify(text)}. ${answer === undefined ? "No answer yet." : `Answer: ${answer}`}`,
    );
    return [...answers, ...this.rejections];
  }

  /** A blocked root goes on with an answer that its last turn did not have. Until then, what it needs is a question. */
  private isAnswered({ needs }: Blocked, turn: TaskKey): Step<boolean> {
    return Effect.promise(async () => {
      const { trellis, job } = this;
      if (job.parent !== undefined || this.spent >= job.fuel) return false;
      const { order } = trellis.run.history;
      const askedAt = order.get(keyOf(turn)) ?? 0;
      if (questionsOf(trellis, job.key).some(({ question }) => (order.get(question) ?? 0) > askedAt)) return true;
      await ask(trellis.run, { text: needs, to: "person", ...askerOf(trellis, job) }, turn.id);
      return false;
    });
  }

  private delegateIfApproved({ rationale, root }: Subworkflow): Step<void> {
    const { trellis, job, generation } = this;
    if (job.parent !== undefined || !trellis.settings.approvePlans) return this.delegate(root);
    const plan = describeTask(trellis, job, { phase: "validation", step: "plan", generation });
    return Effect.flatMap(
      decisionOn(trellis.run, this.lane, plan, { message: rationale, program: root }),
      ({ approved, reason }) => {
        if (approved) return this.delegate(root);
        const ids = agentNodes(root).map(({ id, role, work }) => `${id} (${role} ${work})`);
        this.rejections.push(`Your program of ${ids.join(", ")} was rejected, and did not run. Reason: ${reason}`);
        this.freshFrom = generation + 1;
        return Effect.void;
      },
    );
  }

  private delegate(root: Node): Step<void> {
    return Effect.gen({ self: this }, function* () {
      const { trellis, generation } = this;
      const { outcomes, spent } = yield* runProgram(this.lane, root, {
        trellis,
        author: this.job,
        generation,
        earlier: this.outcomes,
        allocations: allocateFuel(root, this.rules()),
        runAuthor: (lane, job) => runNestedAuthor(trellis, lane, job),
      });
      this.outcomes.push(...outcomes);
      this.spent += spent;
      if (this.examiner) yield* this.examiner.examine(generation);
    });
  }
}

export function runAuthor(trellis: TrellisRun, lane: Lane, job: Job, examiner?: Examiner): Step<AuthorResult> {
  return new Author(trellis, lane, job, examiner).run();
}

/** However a nested author ends, what its `execute` nodes completed stays merged, and its parent is told the sum. */
function runNestedAuthor(trellis: TrellisRun, lane: Lane, job: Job): Step<{ outcome: SettledNode; spent: number }> {
  return Effect.gen(function* () {
    const { head } = lane;
    const { settlement, spent } = yield* runAuthor(trellis, lane, job);
    const outcome = yield* recordSettlement(trellis, job, {
      head,
      lane,
      decide: async () => {
        if (lane.head === null || lane.head === head) return settlement;
        const { files } = trellis.run;
        const [base, commit] = [await files.commit(head), lane.head];
        const measured = await (await files.workspace()).measure({ from: base, to: commit });
        return { ...settlement, change: { base, commit, files: measured, merged: true } };
      },
    });
    return { outcome, spent };
  });
}
