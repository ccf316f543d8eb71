import type { Agent } from "@espalier/tool-context";
import { type Enclosing, keyIn, topLevel } from "../engine/branch-state.js";
import type { Needs } from "../engine/preflight.js";
import { duplicateId } from "../engine/task.js";
import { EspalierError, messageOf } from "../errors.js";
import { type Measure, measures } from "../journal/charge.js";
import type { Budget, TaskDescriptor } from "../journal/events.js";
import { foreseeProve, proveSettings } from "../strategies/prove.js";
import { foreseeSolve } from "../strategies/solve/foresee.js";
import { type SolveSettings, solveSettings } from "../strategies/solve/settings.js";
import { foreseeTasks } from "../strategies/trellis/foresee.js";
import { chainsOf, requireCap, type TrellisSettings, trellisSettings } from "../strategies/trellis/settings.js";
import { commandOf, isReviewed } from "../verify/terms.js";
import { type Placed, type Reader, stepsOf, type Unforeseen } from "./children.js";
import type { BranchProps, Children, Condition, ProveProps, Scope, TaskProps } from "./elements.js";
import { containerSettings, taskSettings } from "./settings.js";

/** A workflow, as far as it can be told without running it. */
export type GraphNode =
  /** `conditional`: whether it runs, or how often, depends on outputs. In a Trellis it then stands for a kind of task. */
  | { kind: "task"; descriptor: TaskDescriptor; agents?: string[]; conditional?: true }
  | { kind: "sequence"; children: GraphNode[] }
  | { kind: "parallel"; children: GraphNode[]; maxConcurrency?: number }
  /** Which of its two sequences runs depends on outputs. */
  | { kind: "branch"; children: [whenTrue: GraphNode, whenFalse: GraphNode] }
  /** Its children are those of the first iteration. `conditional`: how many follow depends on outputs. */
  | { kind: "loop"; children: GraphNode[]; maxIterations: number; conditional?: true }
  | { kind: "trellis"; id: string; children: GraphNode[] }
  /** Steps that a function makes from outputs. */
  | { kind: "dynamic"; reason: string };

interface At {
  enclosing: Enclosing;
  /** The place of each id so far on this path through the branches. */
  ids: Map<string, string>;
}

function blindScope({ loops }: Enclosing): Scope {
  const output = (id: string): never => {
    throw new EspalierError("output_not_ready", `depends on the output of "${id}"`);
  };
  return { iteration: loops.at(-1) ?? 0, output, outputMaybe: output };
}

/** Code that needs an output, or fails for any other reason, is judged when a walk reaches it. */
function foresee<Value>(code: (scope: Scope) => Value, enclosing: Enclosing): Value | Unforeseen {
  try {
    return code(blindScope(enclosing));
  } catch (error) {
    const blind = error instanceof EspalierError && error.code === "output_not_ready";
    return {
      kind: "unforeseen",
      reason: blind ? error.message : `cannot be evaluated before the run: ${messageOf(error)}`,
    };
  }
}

/** Undefined when only the run can tell. In a loop, a function may answer differently in a later iteration. */
function knownValue(condition: Condition, enclosing: Enclosing): boolean | undefined {
  if (typeof condition === "boolean") return condition;
  const value = enclosing.loops.length === 0 ? foresee((scope) => Boolean(condition(scope)), enclosing) : undefined;
  return typeof value === "boolean" ? value : undefined;
}

/** Reads a tree without running it. It checks every part that depends on no output, so that its faults cost nothing. */
export class StaticWalk {
  readonly needs: Needs = { agents: new Map(), workspace: false, commands: false, checks: [] };
  readonly graph: GraphNode;

  /** With `run`, a Trellis must have that run's cap. */
  constructor(
    tree: Children,
    name: string,
    private readonly run?: Parameters<typeof requireCap>[1] & { budget?: Budget },
  ) {
    this.graph = { kind: "sequence", children: this.visit(tree, name, { enclosing: topLevel, ids: new Map() }) };
  }

  private visit(children: Children, place: string, { enclosing, ids }: At): GraphNode[] {
    const reader: Reader<Unforeseen> = (code) => foresee(code, enclosing);
    return Array.from(stepsOf(children, reader, { place, memory: enclosing.memory }), (step) =>
      this.node(step, { enclosing: { ...enclosing, memory: step.memory }, ids }),
    );
  }

  private node({ element, place }: Placed<Unforeseen>, at: At): GraphNode {
    switch (element.kind) {
      case "unforeseen":
        return { kind: "dynamic", reason: element.reason };
      case "task":
        return this.task(element.props, place, at);
      case "trellis":
        return this.trellis(trellisSettings(element.props, place), place, at);
      case "solve":
        return this.solve(solveSettings(element, place), place, at);
      case "prove":
        return this.prove(element.props, place, at);
      case "branch":
        return this.branch(element.props, place, at);
      case "approval": {
        const { id } = containerSettings("approval", element.props, place);
        claim(at.ids, id, place);
        return { kind: "task", descriptor: { ...keyIn(at.enclosing, id), kind: "runtime", meta: {} } };
      }
      case "sequence":
        return {
          kind: "sequence",
          children: this.visit(containerSettings("sequence", element.props, place).children, place, at),
        };
      case "parallel": {
        const { children, maxConcurrency } = containerSettings("parallel", element.props, place);
        return { kind: "parallel", maxConcurrency, children: this.visit(children, place, at) };
      }
      case "loop": {
        const { children, maxIterations, until } = containerSettings("loop", element.props, place);
        const enclosing = { ...at.enclosing, loops: [...at.enclosing.loops, 0] };
        return {
          kind: "loop",
          maxIterations,
          ...(until && { conditional: true }),
          children: this.visit(children, place, { ...at, enclosing }),
        };
      }
    }
  }

  private task(props: TaskProps, place: string, at: At): GraphNode {
    const { id, agent, edits, descriptor, skipIf } = taskSettings(props, { place, enclosing: at.enclosing });
    claim(at.ids, id, place);
    const skipped = knownValue(skipIf, at.enclosing);
    if (skipped !== true) this.need(agent ?? []);
    this.needs.workspace ||= edits && skipped !== true;
    return {
      kind: "task",
      descriptor,
      agents: agent?.map((one) => one.id),
      ...(skipped !== false && { conditional: true }),
    };
  }

  private trellis(settings: TrellisSettings, place: string, at: At): GraphNode {
    if (this.run) requireCap(settings, this.run);
    claim(at.ids, settings.id, place);
    this.need(Object.values(chainsOf(settings)).flat(), settings.budget);
    this.needs.checks.push(...settings.checks.map(commandOf));
    this.needs.commands ||= settings.checks.length > 0;
    this.needs.workspace ||= this.needs.commands;
    const children = foreseeTasks(settings, at.enclosing).map((task): GraphNode => ({ kind: "task", ...task }));
    return { kind: "trellis", id: settings.id, children };
  }

  private solve(settings: SolveSettings, place: string, { ids, enclosing }: At): GraphNode {
    claim(ids, settings.id, place);
    this.need(Object.values(chainsOf(settings)).flat());
    this.needs.workspace = true;
    this.needs.commands ||= settings.checks.length > 0;
    this.needs.checks.push(...settings.checks.map(commandOf));
    const children = foreseeSolve(settings, { place, enclosing }).map((task): GraphNode => ({ kind: "task", ...task }));
    return { kind: "sequence", children };
  }

  private prove({ children, ...options }: ProveProps, place: string, at: At): GraphNode {
    const settings = proveSettings(options, place);
    claim(at.ids, settings.id, place);
    if (isReviewed(settings)) this.need(settings.reviewer ?? []);
    Object.assign(this.needs, { commands: true, workspace: true });
    this.needs.checks.push(...settings.checks.map(commandOf));
    const { before, after } = foreseeProve(settings, at.enclosing);
    const node = (descriptor: TaskDescriptor): GraphNode => ({
      kind: "task",
      descriptor,
      agents: descriptor.kind === "agent" ? settings.reviewer?.map(({ id }) => id) : undefined,
    });
    return {
      kind: "sequence",
      children: [...before.map(node), ...this.visit(children, place, at), ...after.map(node)],
    };
  }

  /** The two sides may use the same ids, since only one of them runs. */
  private branch(props: BranchProps, place: string, at: At): GraphNode {
    const branch = containerSettings("branch", props, place);
    const side = (name: "then" | "else", ids: At["ids"]): GraphNode => ({
      kind: "sequence",
      children: this.visit(branch[name], `${place}.${name}`, { ...at, ids }),
    });
    const known = knownValue(branch.if, at.enclosing);
    if (known !== undefined) return side(known ? "then" : "else", at.ids);
    // Two branches with opposite conditions may also share ids, so a clash with a later step is left to the walk.
    return { kind: "branch", children: [side("then", new Map()), side("else", new Map())] };
  }

  private need(agents: readonly Agent[], budget?: Budget): void {
    const strict = [budget, this.run?.budget].filter((limits) => !limits?.lenient);
    const limited = measures.filter((measure) => strict.some((limits) => limits?.[measure] !== undefined));
    for (const agent of agents) {
      this.needs.agents.set(agent, new Set<Measure>([...(this.needs.agents.get(agent) ?? []), ...limited]));
      this.needs.workspace ||= agent.usesWorkspace === true;
    }
  }
}

export function claim(ids: At["ids"], id: string, place: string): void {
  const first = ids.get(id);
  if (first) throw duplicateId(id, first, place);
  ids.set(id, place);
}
