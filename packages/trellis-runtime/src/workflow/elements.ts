import type { MemoryPolicy } from "@espalier/memory-core";
import type { ToolDefinition } from "@espalier/tool-context";
import type { ZodType, z } from "zod";
import type { AgentChain } from "../schemas.js";
import type { EarlierChange, ProveOptions } from "../strategies/prove.js";
import type { GivenSolve, SolveProps } from "../strategies/solve/settings.js";
import type { Previous } from "../strategies/solve/solve.js";
import type { TrellisProps } from "../strategies/trellis/settings.js";

/** What a function component, a function child or a `run` can see: only what comes before it in the tree. */
export interface Scope {
  /** Of the innermost loop, from 0. Outside a loop it is 0. */
  iteration: number;
  /** The latest output of an earlier task or Trellis. It throws if there is none at this point of the tree. */
  output<Schema extends ZodType>(id: string, schema: Schema): z.output<Schema>;
  output(id: string): unknown;
  /** The same, but undefined for a task that has not run yet, was skipped, or failed with `continueOnFail`. */
  outputMaybe<Schema extends ZodType>(id: string, schema: Schema): z.output<Schema> | undefined;
  outputMaybe(id: string): unknown;
}

export interface RunScope extends Scope {
  /** Fires on a timeout or when the run stops. */
  signal: AbortSignal;
  /** Leases this task's worktree on the first call. */
  workspace(): Promise<string>;
}

export type Prompt = string | number | boolean | null | undefined | readonly Prompt[] | ((scope: Scope) => Prompt);

export type Condition = boolean | ((scope: Scope) => boolean);

interface CommonTaskProps<Schema extends ZodType> {
  id: string;
  /** The shape of the result. An agent task without one gives text. */
  output?: Schema;
  /** Whether its changes to files become part of the result. Otherwise they are only saved on a ref. */
  edits?: boolean;
  /** For each attempt. Default: the run's, which is 30 minutes. */
  timeoutMs?: number;
  /** Further attempts after any failure but a fatal one. Default: two after transient ones, one after a bad reply. */
  retries?: number;
  /** Go on if it fails. It then has no output, and none of its changes is merged. */
  continueOnFail?: boolean;
  skipIf?: Condition;
  /** Overrides the inherited policy, field by field. `false` turns memory off. */
  memory?: MemoryPolicy | false;
  /** JSON of your own, for the task's descriptor. */
  meta?: Record<string, unknown>;
}

interface AgentTaskProps {
  agent: AgentChain;
  children: Prompt;
  /** Made with `defineTool`. */
  tools?: readonly ToolDefinition[];
  /** Reuse the result of an equal task of any run. Change `version` to have it done afresh. */
  cache?: boolean | { version: string | number };
  run?: never;
}

interface FunctionTaskProps<Schema extends ZodType> {
  run(scope: RunScope): z.input<Schema> | Promise<z.input<Schema>>;
  agent?: never;
  children?: never;
}

export type TaskProps<Schema extends ZodType = ZodType> = CommonTaskProps<Schema> &
  (AgentTaskProps | FunctionTaskProps<NoInfer<Schema>>);

export interface SequenceProps {
  children?: Children;
}

export interface ParallelProps extends SequenceProps {
  /** How many of its branches may be under way at once, within the caps around it. */
  maxConcurrency?: number;
}

export interface BranchProps {
  if: Condition;
  then?: Children;
  else?: Children;
}

export interface LoopProps extends SequenceProps {
  maxIterations: number;
  /** Asked after each iteration. Without it the loop runs `maxIterations` times. */
  until?(scope: Scope): boolean;
  /** When `until` never holds. Default: `fail`. */
  onMaxIterations?: "fail" | "continue";
}

export interface ApprovalProps {
  id: string;
  /** What the person is asked to approve. */
  children: Prompt;
  /** Default: `fail`. With `continue`, later steps read its output, `{ approved, reason }`. */
  onReject?: "fail" | "continue";
}

export type ProveProps = ProveOptions & SequenceProps;

export type MemoryProps = MemoryPolicy & SequenceProps;

export type MemoryTrellisProps = TrellisProps & { memory: Omit<MemoryProps, "children"> | false };

/** It may be called more than once, as on a resume, so it must have no effects. */
export type Component<Props = never> = (props: Props, scope: Scope) => Children;

export type Element =
  | { kind: "task"; props: TaskProps }
  | { kind: "sequence"; props: SequenceProps }
  | { kind: "parallel"; props: ParallelProps }
  | { kind: "branch"; props: BranchProps }
  | { kind: "loop"; props: LoopProps }
  | { kind: "approval"; props: ApprovalProps }
  | { kind: "trellis"; props: TrellisProps }
  | ({ kind: "solve"; previous?: Previous } & GivenSolve)
  | { kind: "prove"; props: ProveProps; earlier?: EarlierChange }
  | { kind: "memory"; policy: MemoryPolicy | false; children: Children }
  | { kind: "fragment"; props: SequenceProps }
  | { kind: "component"; component: Component; props: object };

export type Children = Element | boolean | null | undefined | readonly Children[] | ((scope: Scope) => Children);

/** One agent call, or one call of a function of yours. Its result is journaled. */
export function Task<Schema extends ZodType = ZodType>(props: TaskProps<Schema>): Element {
  return { kind: "task", props };
}

/** Runs its children in order. Its output is the last one's. */
export function Sequence(props: SequenceProps): Element {
  return { kind: "sequence", props };
}

/** Runs its children side by side. Its output is the array of theirs. */
export function Parallel(props: ParallelProps): Element {
  return { kind: "parallel", props };
}

/** Runs `then` or `else`, as a sequence. */
export function Branch(props: BranchProps): Element {
  return { kind: "branch", props };
}

/** Runs its children as a sequence, again and again. Its output is the last iteration's. */
export function Loop(props: LoopProps): Element {
  return { kind: "loop", props };
}

/** Pauses the run, durably, until a person has decided. */
export function Approval(props: ApprovalProps): Element {
  return { kind: "approval", props };
}

/** Lets an author grow a bounded graph of delegated work. Its output is the final outcome. */
export function Trellis(props: TrellisProps): Element {
  return { kind: "trellis", props };
}

/** Meets a request with one worker if it can, and with a Trellis if it must. Its output has the shape of a Trellis's. */
export function Solve(props: SolveProps): Element {
  return { kind: "solve", props };
}

/** A Solve's first try alone. The worker is briefed as usual, but there is no proof and no second try. Experiments measure the rest against it. */
export function UnprovenWorker({
  agent,
  ...work
}: Pick<SolveProps, "prompt" | "checks"> & { agent: AgentChain }): Element {
  return { kind: "solve", unproven: true, props: { ...work, agents: { terra: agent }, ladder: ["terra"] } };
}

/** Runs its children as a sequence, and proves what they changed with the checks and a review. Its output is the outcome. */
export function Prove(props: ProveProps): Element {
  return { kind: "prove", props };
}

/** Gives every task inside it a memory policy. It orders nothing: its children are steps of its parent. */
export function Memory({ children, ...policy }: MemoryProps): Element {
  return { kind: "memory", policy, children };
}

/** A `Trellis` inside a `Memory`. */
export function MemoryTrellis({ memory, ...props }: MemoryTrellisProps): Element {
  return { kind: "memory", policy: memory ?? {}, children: Trellis(props) };
}

export function Fragment(props: SequenceProps): Element {
  return { kind: "fragment", props };
}

const builtIn = new Set<unknown>([
  Task,
  Sequence,
  Parallel,
  Branch,
  Loop,
  Approval,
  Trellis,
  Solve,
  Prove,
  Memory,
  MemoryTrellis,
  Fragment,
]);

export function createElement(component: Component, props: object): Element {
  return builtIn.has(component)
    ? (component as (props: object) => Element)(props)
    : { kind: "component", component, props };
}
