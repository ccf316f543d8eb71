import {
  agentNodes,
  allocateFuel,
  authorPrompt,
  type Blocked,
  type Briefing,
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
import { attempt, type Goal } from "../../engine/attempt.js";
import type { BranchState } from "../../engine/branch-state.js";
import type { Head } from "../../engine/files.js";
import { ask, decisionOn } from "../../engine/steering.js";
import type { Step } from "../../engine/step.js";
import { runStep } from "../../engine/task.js";
import { keyOf, type TaskKey, type TaskResult } from "../../journal/events.js";
import type { Question } from "../../journal/steering.js";
import { describeSchema } from "../../schemas.js";
import { isReviewed, termsOf } from "../../verify/terms.js";
import type { Verification } from "../../verify/verifier.js";
import { claimNotes } from "./learning.js";
import { describeTask, type PlacedNode, type SettledNode, type TaskPlace, type TrellisRun } from "./node.js";
import { runProgram } from "./program.js";
import { askerOf, questionsOf } from "./questions.js";
import { type RootProof, unmetCriteria } from "./root-proof.js";
import { chainsOf } from "./settings.js";
import { recordSettlement } from "./settlement.js";
import { whatFollowed } from "./stored-runs.js";
import { failedTurn, readTurn, turnGoal } from "./turn.js";

export interface AuthorResult {
  settlement: Settlement;
  /** For a root that has finished. */
  verification?: Verification;
  /** The turns of this author and all its descendants. */
  spent: number;
  /** That of its last turn. */
  generation: number;
}

type Rejection = Extract<Reading, { ok: false }>;

interface Answered {
  reply: Reply;
  call: TaskResult;
  task: TaskKey;
}

/** Why an author's last reply ends its work. */
function giveUp(rejection: Rejection, { couldRepair }: { couldRepair: boolean }): Settlement {
  const problems = rejection.diagnostics.map(formatDiagnostic).join(" ");
  const outOfFuel = rejection.diagnostics.every(
    ({ code }) => code === "cannot_delegate" || code === "insufficient_fuel",
  );
  if (outOfFuel)
    return runtimeFailure("fuel_exhausted", "It wanted to delegate more than its turns and generations allow.");
  if (!couldRepair) return runtimeFailure("fuel_exhausted", `No turn was left to repair its reply. ${problems}`);
  const code = rejection.delegated ? "invalid_subworkflow" : "invalid_return";
  return runtimeFailure(code, `Its reply was still not usable after a repair. ${problems}`);
}

/**
 * The caller's settings that every result of the Trellis rests on. A resume compares them at the first turn. One that
 * is undefined is left out, so a setting that is newer than a run counts only when it is given.
 */
function pinned({ settings }: TrellisRun): Pick<Goal, "inputs" | "agentNames"> {
  const { prompt, maxConcurrency, role, work, acceptance, limits, criticalExecutionPolicy, approvePlans } = settings;
  const inputs = { prompt, maxConcurrency, role, work, acceptance, limits, criticalExecutionPolicy, approvePlans };
  return {
    inputs: { ...inputs, ...termsOf(settings), outputs: describeSchema(settings.outputs.result) },
    agentNames: chainsOf(settings),
  };
}

class Author {
  private spent = 0;
  private generation = 0;
  /** The generation from which the limit on generations is counted. */
  private freshFrom = 0;
  private readonly rejections: string[] = [];
  private notes: string | undefined;
  /** The head on which a `complete` last failed to stand. */
  private refusedAt: Head | undefined;
  /** The summary of the last reply, if that was such a `complete`. */
  private refusedSummary: string | undefined;
  private ownChange: TaskResult["change"];
  private readonly outcomes: SettledNode[] = [];

  constructor(
    private readonly trellis: TrellisRun,
    private readonly state: BranchState,
    private readonly placed: PlacedNode,
    /** Only the root has one. */
    private readonly proof?: RootProof,
  ) {}

  run(): Step<AuthorResult> {
    return Effect.gen({ self: this }, function* () {
      for (; ; this.generation++) {
        const decision = yield* this.decide();
        if ("failure" in decision) return this.result(decision.failure);
        const { outcome: answer, notes } = decision.reply;
        this.notes = notes ?? this.notes;
        this.ownChange = decision.call.change ?? this.ownChange;
        this.refusedSummary = undefined;
        const result = yield* this.actOn(answer, decision);
        if (result) return result;
      }
    });
  }

  /** Gives nothing when the author is to have another turn. */
  private actOn(answer: Reply["outcome"], { call, task }: Answered): Step<AuthorResult | undefined> {
    if (answer.tag === "subworkflow")
      return Effect.flatMap(this.delegateIfApproved(answer), (outcomes) =>
        answer.final && this.mayEnd && outcomes?.every(({ status }) => status === "complete")
          ? this.endIfProven(outcomes)
          : Effect.succeed(undefined),
      );
    // An author's own edits are never merged, and a root that was asked to execute is judged as any root is.
    const assignment = { ...this.placed.assignment, work: "synthesize" as const };
    const settlement = { ...settle({ assignment, answer, change: this.ownChange }), agent: call.agent };
    if (answer.tag === "complete") return this.conclude(settlement, this.editedAlone(call.change !== undefined));
    return Effect.map(this.isAnswered(answer, task), (answered) =>
      answered ? this.heedPerson() : this.result(settlement),
    );
  }

  /** A root's `complete` stands only with its proof. Over a failed one it gets another turn, unless it only repeats itself. */
  private conclude(settlement: Settlement, editedAlone: boolean): Step<AuthorResult | undefined> {
    return Effect.gen({ self: this }, function* () {
      const { proof, generation, state } = this;
      if (!proof) return this.result(settlement);
      const followed = whatFollowed(this.trellis, this.placed, generation);
      if (followed === "end") return this.result(settlement);
      if (followed === "turn" && proof.isChecked) return undefined;
      const unmet = unmetCriteria(settlement);
      const reasons = editedAlone
        ? [...unmet, "The root author edited files itself, and only delegated edits are merged."]
        : unmet;
      const verification = yield* proof.prove({
        generation,
        claim: settlement.summary,
        fromUser: this.fromUser(),
        reasons,
      });
      const mayMend =
        !verification.failure && verification.proof.reasons.length > unmet.length && canDelegate(this.rules());
      const repeats = this.refusedAt === state.head;
      if (!followed && (!mayMend || repeats)) return this.result(settlement, verification);
      this.refusedAt = state.head;
      this.refusedSummary = settlement.summary;
      return undefined;
    });
  }

  /** With `final`, the review judges the root's criteria in its place. A result that the caller asked for needs the root. */
  private get mayEnd(): boolean {
    const { settings } = this.trellis;
    return this.proof !== undefined && isReviewed(settings) && !settings.outputs.result;
  }

  private endIfProven(outcomes: readonly SettledNode[]): Step<AuthorResult | undefined> {
    const summary = outcomes.map((outcome) => outcome.summary).join("\n");
    const conclusion = { generation: this.generation, claim: summary, fromUser: this.fromUser(), reasons: [] };
    return Effect.map((this.proof as RootProof).prove(conclusion), (verification) => {
      const { reasons, review } = verification.proof;
      const ends = verification.failure || (reasons.length === 0 && unmetCriteria(review ?? {}).length === 0);
      return ends
        ? this.result({ status: "complete", summary, acceptance: review?.acceptance }, verification)
        : undefined;
    });
  }

  /** A person's answer or rejection gives the root its generations anew. Its fuel stays as it is. */
  private heedPerson(): undefined {
    this.freshFrom = this.generation + 1;
    this.refusedAt = undefined;
    this.proof?.heedPerson();
  }

  /**
   * Whether the root did the job itself, which changes nothing. New files from an earlier turn are taken for scratch.
   * A nested author's edits are for its parent to weigh.
   */
  private editedAlone(editedThisTurn: boolean): boolean {
    const edited = editedThisTurn || (this.ownChange?.files.some((file) => file.status !== "added") ?? false);
    return edited && this.placed.parent === undefined && this.state.head === this.trellis.start;
  }

  private result(settlement: Settlement, verification?: Verification): AuthorResult {
    return { settlement, verification, spent: this.spent, generation: this.generation };
  }

  private rules(): ProgramRules {
    const { limits, maxConcurrency, criticalExecutionPolicy, agents } = this.trellis.settings;
    const agentIds = Object.fromEntries(roles.map((role) => [role, agents[role].map((agent) => agent.id)]));
    return {
      limits,
      maxConcurrency,
      criticalExecutionPolicy,
      agentIds: agentIds as Record<keyof typeof agents, string[]>,
      depth: this.placed.depth,
      paths: this.placed.assignment.paths,
      generation: this.generation - this.freshFrom,
      // Once a node has run out of budget, what is left is for concluding.
      remaining: this.outcomes.some(({ code }) => code === "budget_exhausted") ? 0 : this.placed.fuel - this.spent,
      earlierIds: this.outcomes.map((outcome) => outcome.node),
    };
  }

  /** One generation's turn and, if its reply is rejected, its one repair. */
  private decide(rejected?: Briefing["rejected"]): Step<Answered | { failure: Settlement }> {
    return Effect.gen({ self: this }, function* () {
      this.spent++;
      const { call, task, reading } = yield* this.ask(rejected);
      if (!reading) return { failure: failedTurn(call) as Settlement };
      if (reading.ok) return { reply: reading.reply, call, task };
      if (!rejected && this.spent < this.placed.fuel) return yield* this.decide(reading);
      return { failure: { ...giveUp(reading, { couldRepair: rejected !== undefined }), agent: call.agent } };
    });
  }

  private ask(rejected: Briefing["rejected"]): Step<{ call: TaskResult; task: TaskKey; reading?: Reading }> {
    return Effect.gen({ self: this }, function* () {
      const { trellis, placed, generation } = this;
      const { head } = this.state;
      const isRoot = placed.parent === undefined;
      const rules = this.rules();
      const result = isRoot ? trellis.settings.outputs.result : undefined;
      const turn: Turn = { assignment: placed.assignment, rules, result };
      const fuel = { allocated: placed.fuel, remaining: placed.fuel - this.spent };
      const phase = rejected ? "repair" : generation === 0 ? "initial" : "continuation";
      const resultSchema = result && JSON.stringify(describeSchema(result));
      const place: TaskPlace = { phase, step: rejected ? "repair" : "author", generation, fuel };
      const task = describeTask(trellis, placed, place);
      const goal = turnGoal(trellis, placed, {
        ...(isRoot && phase === "initial" && pinned(trellis)),
        place,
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
            checked: this.proof?.isChecked,
            reviewed: isRoot && isReviewed(trellis.settings),
            mayEnd: this.mayEnd,
          }),
      });
      const call = yield* attempt(trellis.run, trellis.settings.agents[placed.assignment.role], goal, this.state);
      if (call.error) return { call, task };
      claimNotes(trellis, this.state, { descriptor: task, commit: head, edits: head !== trellis.start });

      const step = rejected ? "repair-validation" : "validation";
      const descriptor = describeTask(trellis, placed, { phase: "validation", step, generation, fuel });
      const changes = [call, ...this.outcomes, ...placed.inputs].map((known) => known.change);
      const knownFiles = {
        head,
        alsoKnown: changes.flatMap((change) => change?.files.map((file) => file.path) ?? []),
        dirs: [call.worktree?.dir],
      };
      const { output } = yield* runStep(trellis.run, { descriptor, head }, () =>
        readTurn(trellis, call, turn, knownFiles),
      );
      return { call, task, reading: output };
    });
  }

  private packet(): Entry[] {
    return [
      ...(this.notes ? [{ head: "Your notes", details: [this.notes] }] : []),
      ...this.outcomes.map((outcome) => outcomeEntry(outcome, this.questionsBy(outcome))),
      ...(this.proof?.entries() ?? []),
      ...(this.refusedSummary
        ? [{ head: "You replied complete, which does not stand. Your summary was", details: [this.refusedSummary] }]
        : []),
    ];
  }

  private questionsBy({ generation, node }: SettledNode): Question[] {
    return questionsOf(this.trellis, nodeKey({ author: this.placed.key, generation, node })).filter(
      ({ to }) => to === "author",
    );
  }

  private fromUser(): string[] {
    const asked = questionsOf(this.trellis, this.placed.key).filter(({ repeats }) => !repeats);
    const answers = asked.map(
      ({ text, answer }) =>
        `You asked ${JSON.stringify(text)}. ${answer === undefined ? "No answer yet." : `Answer: ${answer}`}`,
    );
    return [...answers, ...this.rejections];
  }

  /** A blocked root goes on with an answer that its last turn did not have. Until then, what it needs is a question. */
  private isAnswered({ needs }: Blocked, turn: TaskKey): Step<boolean> {
    return Effect.promise(async () => {
      const { trellis, placed } = this;
      if (placed.parent !== undefined || this.spent >= placed.fuel) return false;
      const { order } = trellis.run.history;
      const askedAt = order.get(keyOf(turn)) ?? 0;
      if (questionsOf(trellis, placed.key).some(({ question }) => (order.get(question) ?? 0) > askedAt)) return true;
      await ask(trellis.run, { text: needs, to: "person", ...askerOf(trellis, placed) }, turn.id);
      return false;
    });
  }

  /** Gives the outcomes of the program, unless a person rejected it. */
  private delegateIfApproved({ rationale, root }: Subworkflow): Step<SettledNode[] | undefined> {
    const { trellis, placed, generation } = this;
    if (placed.parent !== undefined || !trellis.settings.approvePlans) return this.delegate(root);
    const plan = describeTask(trellis, placed, { phase: "validation", step: "plan", generation });
    return Effect.flatMap(
      decisionOn(trellis.run, this.state, plan, { message: rationale, program: root }),
      ({ approved, reason }) => {
        if (approved) return this.delegate(root);
        const ids = agentNodes(root).map(({ id, role, work }) => `${id} (${role} ${work})`);
        this.rejections.push(`Your program of ${ids.join(", ")} was rejected, and did not run. Reason: ${reason}`);
        return Effect.succeed(this.heedPerson());
      },
    );
  }

  private delegate(root: Node): Step<SettledNode[]> {
    return Effect.gen({ self: this }, function* () {
      const { trellis, generation } = this;
      if (this.proof) trellis.failures = this.proof.failures();
      const { outcomes, spent } = yield* runProgram(this.state, root, {
        trellis,
        author: this.placed,
        generation,
        earlier: this.outcomes,
        allocations: allocateFuel(root, this.rules()),
        runAuthor: (state, placed) => runNestedAuthor(trellis, state, placed),
      });
      this.outcomes.push(...outcomes);
      this.spent += spent;
      if (this.proof) yield* this.proof.afterProgram(generation);
      return outcomes;
    });
  }
}

export function runAuthor(
  trellis: TrellisRun,
  state: BranchState,
  placed: PlacedNode,
  proof?: RootProof,
): Step<AuthorResult> {
  return new Author(trellis, state, placed, proof).run();
}

/** However a nested author ends, what its `execute` nodes completed stays merged, and its parent is told the sum. */
function runNestedAuthor(
  trellis: TrellisRun,
  state: BranchState,
  placed: PlacedNode,
): Step<{ outcome: SettledNode; spent: number }> {
  return Effect.gen(function* () {
    const { head } = state;
    const { settlement, spent } = yield* runAuthor(trellis, state, placed);
    const outcome = yield* recordSettlement(trellis, placed, {
      head,
      state,
      decide: async () => {
        if (state.head === null || state.head === head) return settlement;
        const { files } = trellis.run;
        const [base, commit] = [await files.commit(head), state.head];
        const measured = await (await files.workspace()).measure({ from: base, to: commit });
        return { ...settlement, change: { base, commit, files: measured, merged: true } };
      },
    });
    return { outcome, spent };
  });
}
