import type { Agent } from "@espalier/tool-context";
import type { ZodType, z } from "zod";
import type { TrellisProps } from "../trellis/settings.js";

/** What a function component, a function child or a `run` can see: only what comes before it in the tree. */
export interface Scope {
  iteration: number;
  /** The output of an earlier task or Trellis. It throws for one that is not finished at this point of the tree. */
  output<Schema extends ZodType>(id: string, schema: Schema): z.output<Schema>;
  output(id: string): unknown;
}

export interface RunScope extends Scope {
  /** Fires on a timeout or when the run stops. */
  signal: AbortSignal;
  /** Leases this task's worktree on the first call. */
  workspace(): Promise<string>;
}

/** An agent, or a failover chain of them. */
export type AgentChain = Agent | readonly Agent[];

export type Prompt = string | number | boolean | null | undefined | readonly Prompt[] | ((scope: Scope) => Prompt);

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
  /** JSON of your own, for the task's descriptor. */
  meta?: Record<string, unknown>;
}

export type TaskProps<Schema extends ZodType = ZodType> = CommonTaskProps<Schema> &
  (
    | { agent: AgentChain; children: Prompt; run?: never }
    | { run(scope: RunScope): z.input<Schema> | Promise<z.input<Schema>>; agent?: never; children?: never }
  );

export interface SequenceProps {
  children?: Children;
}

export interface ParallelProps {
  /** How many of its branches may be under way at once, within the run's cap. */
  maxConcurrency?: number;
  children?: Children;
}

/** It may be called more than once, as on a resume, so it must have no effects. */
export type Component<Props = never> = (props: Props, scope: Scope) => Children;

export type Element =
  | { kind: "task"; props: TaskProps }
  | { kind: "sequence"; props: SequenceProps }
  | { kind: "parallel"; props: ParallelProps }
  | { kind: "trellis"; props: TrellisProps }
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

/** Lets an author grow a bounded graph of delegated work. Its output is the final outcome. */
export function Trellis(props: TrellisProps): Element {
  return { kind: "trellis", props };
}

export function Fragment(props: SequenceProps): Element {
  return { kind: "fragment", props };
}

const builtIn = new Set<unknown>([Task, Sequence, Parallel, Trellis, Fragment]);

export function createElement(component: Component, props: object): Element {
  return builtIn.has(component)
    ? (component as (props: object) => Element)(props)
    : { kind: "component", component, props };
}
