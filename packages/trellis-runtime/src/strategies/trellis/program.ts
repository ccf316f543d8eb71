import {
  type AgentNode,
  agentNodes,
  isNestedAuthor,
  listPaths,
  type Node,
  nodeKey,
  runtimeFailure,
  type Settlement,
} from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import { accept, type BranchState, forkState } from "../../engine/branch-state.js";
import { forkJoin } from "../../engine/fork-join.js";
import type { Step } from "../../engine/step.js";
import { reviewPassed } from "../../verify/review.js";
import { describeTask, type PlacedNode, type SettledNode, type TrellisRun } from "./node.js";
import { recordSettlement } from "./settlement.js";
import { runWorker } from "./worker.js";

export interface ProgramOptions {
  trellis: TrellisRun;
  author: PlacedNode;
  generation: number;
  /** The outcomes of the author's earlier programs, oldest first. */
  earlier: readonly SettledNode[];
  /** By node id. */
  allocations: ReadonlyMap<string, number>;
  runAuthor(state: BranchState, placed: PlacedNode): Step<{ outcome: SettledNode; spent: number }>;
}

export interface ProgramResult {
  /** One for every agent node, in program order. */
  outcomes: SettledNode[];
  /** The fuel that its nodes used. */
  spent: number;
}

/** The run of one accepted program. Each step gives whether all of its nodes ended `complete`. */
class Program {
  readonly outcomes = new Map<string, SettledNode>();
  spent = 0;

  constructor(private readonly options: ProgramOptions) {}

  /** `at` tells the node from the program's other containers. */
  run(state: BranchState, node: Node, at: string): Step<boolean> {
    if (node.tag === "agent") return this.runAgent(state, node);
    return node.tag === "sequence" ? this.runSequence(state, node.steps, at) : this.runParallel(state, node, at);
  }

  private place({ tag: _tag, inputs = [], ...assignment }: AgentNode): PlacedNode {
    const { author, generation, earlier, allocations } = this.options;
    const outcomeOf = (id: string): SettledNode[] => {
      const found = this.outcomes.get(id) ?? earlier.findLast((outcome) => outcome.node === id);
      return found ? [found] : [];
    };
    return {
      key: nodeKey({ author: author.key, generation, node: assignment.id }),
      parent: author.key,
      depth: author.depth + 1,
      generation,
      assignment: { ...assignment, paths: assignment.paths ?? author.assignment.paths },
      inputs: [...new Set(inputs)].flatMap(outcomeOf),
      fuel: allocations.get(assignment.id) ?? 0,
    };
  }

  private runAgent(state: BranchState, node: AgentNode): Step<boolean> {
    return Effect.suspend(() => {
      const placed = this.place(node);
      const running = isNestedAuthor(node)
        ? this.options.runAuthor(state, placed)
        : Effect.map(runWorker(this.options.trellis, state, placed), (outcome) => ({ outcome, spent: placed.fuel }));
      return Effect.map(running, ({ outcome, spent }) => {
        this.outcomes.set(node.id, outcome);
        this.spent += spent;
        return outcome.status === "complete";
      });
    });
  }

  /** Gives a node the outcome that the runtime has decided for it. */
  private overrule(node: AgentNode, step: string | undefined, settlement: Settlement): Step<unknown> {
    const recording = recordSettlement(this.options.trellis, this.place(node), {
      step,
      head: null,
      decide: () => settlement,
    });
    return Effect.map(recording, (outcome) => this.outcomes.set(node.id, outcome));
  }

  /** Takes back the merged changes of these nodes. Each stays saved. */
  private withdraw(nodes: AgentNode[], step: string, failure: Settlement): Step<unknown> {
    return Effect.forEach(nodes, (node) => {
      const outcome = this.outcomes.get(node.id);
      if (!outcome?.change?.merged) return Effect.void;
      const summary = `${failure.summary} It had reported: ${outcome.summary}`;
      return this.overrule(node, step, {
        ...outcome,
        ...failure,
        summary,
        change: { ...outcome.change, merged: false },
      });
    });
  }

  private skip(steps: readonly Node[], summary: string): Step<unknown> {
    return Effect.forEach(steps.flatMap(agentNodes), (node) =>
      this.overrule(node, undefined, { status: "skipped", summary }),
    );
  }

  private runSequence(state: BranchState, steps: readonly Node[], at: string): Step<boolean> {
    return Effect.gen({ self: this }, function* () {
      for (let index = 0; index < steps.length; index++) {
        const step = steps[index] as Node;
        const critical = step.tag === "agent" && step.critical;
        const completed = critical
          ? yield* this.runCritical(state, step, steps[++index] as AgentNode)
          : yield* this.run(state, step, `${at}.${index}`);
        if (completed) continue;
        yield* this.skip(steps.slice(index + 1), "An earlier step of its sequence did not complete.");
        return false;
      }
      return true;
    });
  }

  /** The change and its review run to one side, so the head never holds a critical change that has not passed. */
  private runCritical(state: BranchState, work: AgentNode, review: AgentNode): Step<boolean> {
    return Effect.gen({ self: this }, function* () {
      const aside = forkState(state);
      if (!(yield* this.runAgent(aside, work))) {
        yield* this.skip([review], "The critical work that it was to review did not complete.");
        return false;
      }
      yield* this.runAgent(aside, review);
      const [made, judged] = [this.outcomes.get(work.id), this.outcomes.get(review.id)];
      const independent = ![made?.agent, ...aside.editors].includes(judged?.agent);
      if (judged?.status === "complete" && reviewPassed(judged) && independent) {
        yield* accept(this.options.trellis.run, state, { commit: aside.head, from: [aside] });
        return true;
      }
      const reason = `The independent review ${review.id} did not pass, so the change was taken out.`;
      yield* this.withdraw([work, review], "withdrawn", runtimeFailure("policy_violation", reason));
      return false;
    });
  }

  private runParallel(state: BranchState, node: Extract<Node, { tag: "parallel" }>, at: string): Step<boolean> {
    return Effect.gen({ self: this }, function* () {
      const { trellis, author, generation } = this.options;
      const { branches, maxConcurrency } = node;
      const joined = yield* forkJoin(trellis.run, state, {
        branches,
        maxConcurrency,
        join: describeTask(trellis, author, { phase: "settlement", step: `merge${at}`, generation, merge: true }),
        run: (branch, own, index) => this.run(own, branch, `${at}.${index}`),
      });
      for (const [index, { conflicts }] of joined.entries()) {
        if (!conflicts) continue;
        const reason = `Its branch conflicts with an earlier one in ${listPaths(conflicts)}, and was not merged.`;
        yield* this.withdraw(agentNodes(branches[index] as Node), "conflict", runtimeFailure("merge_conflict", reason));
      }
      return joined.every(({ value, conflicts }) => value && !conflicts);
    });
  }
}

export function runProgram(state: BranchState, root: Node, options: ProgramOptions): Step<ProgramResult> {
  const program = new Program(options);
  return Effect.map(program.run(state, root, ""), () => ({
    outcomes: agentNodes(root).map((node) => program.outcomes.get(node.id) as SettledNode),
    spent: program.spent,
  }));
}
