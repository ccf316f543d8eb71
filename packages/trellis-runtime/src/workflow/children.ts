import { type MemoryConfig, MemoryError, type MemoryPolicy, resolvePolicy } from "@espalier/memory-core";
import { EspalierError, messageOf } from "../errors.js";
import type { Children, Element, Scope } from "./elements.js";

/** An element that runs. */
type Runnable = Exclude<Element, { kind: "fragment" | "component" | "memory" }>;

export interface Placed<Unknown = never> {
  element: Runnable | Unknown;
  /** Such as `ship > Parallel[1] > Task[0]`. It is the same on every walk. */
  place: string;
  memory: MemoryConfig | undefined;
  /** For a task: what stands right after it in its list, not yet evaluated. */
  following?: Children;
}

/** Stands for what a function would give, when that cannot be told before the run. */
export interface Unforeseen {
  kind: "unforeseen";
  reason: string;
}

/** How one kind of walk calls a function child or a component. */
export type Reader<Unknown extends Unforeseen = never> = (
  code: (scope: Scope) => Children,
  place: string,
) => Children | Unknown;

const kinds = new Set<unknown>([
  "task",
  "sequence",
  "parallel",
  "branch",
  "loop",
  "approval",
  "trellis",
  "solve",
  "prove",
  "memory",
  "fragment",
  "component",
  "unforeseen",
]);

function notAnElement(child: unknown, place: string): EspalierError {
  const found =
    typeof child === "string" ? `the text ${JSON.stringify(child.slice(0, 40))}` : `a value of type ${typeof child}`;
  const problem =
    child instanceof Promise
      ? "a promise. Components cannot be async; do that work in <Task run>"
      : `${found} where a step belongs. Only a <Task> takes text`;
  return new EspalierError("invalid_workflow", `${place} holds ${problem}.`);
}

/** The one normaliser, for `<Memory>` and for a task's `memory` prop. */
export function memoryAt(
  policy: MemoryPolicy | false | undefined,
  { inherited, place }: { inherited: MemoryConfig | undefined; place: string },
): MemoryConfig | undefined {
  try {
    return resolvePolicy(policy, { inherited, place: `The memory policy of ${place}` });
  } catch (cause) {
    throw cause instanceof MemoryError ? new EspalierError("invalid_workflow", cause.message, { cause }) : cause;
  }
}

function* flatten<Unknown extends Unforeseen>(
  child: Children | Unknown,
  reader: Reader<Unknown>,
  at: { place: string; memory: MemoryConfig | undefined },
): Iterable<Omit<Placed<Unknown>, "place">> {
  const { place, memory } = at;
  if (child === null || child === undefined || typeof child === "boolean") return;
  if (Array.isArray(child)) {
    for (const [index, item] of child.entries()) {
      if (item?.kind === "task") yield { element: item, memory, following: child[index + 1] };
      else yield* flatten(item, reader, at);
    }
    return;
  }
  if (typeof child === "function") return yield* flatten(reader(child, `A function in ${place}`), reader, at);
  const element = child as Element;
  if (!kinds.has(element.kind)) throw notAnElement(child, place);
  if (element.kind === "fragment") return yield* flatten(element.props.children, reader, at);
  if (element.kind === "memory") {
    const inner = memoryAt(element.policy, { inherited: memory, place: `<Memory> in ${place}` });
    return yield* flatten(element.children, reader, { place, memory: inner });
  }
  if (element.kind !== "component") return yield { element, memory };
  const { component, props } = element;
  if (typeof component !== "function") {
    throw new EspalierError(
      "invalid_workflow",
      `${place} holds <${String(component)}>, which is not a component. Check its name and its import.`,
    );
  }
  yield* flatten(
    reader((scope) => component(props as never, scope), `<${component.name || "A component"}> in ${place}`),
    reader,
    at,
  );
}

/** The steps among some children. It is lazy: a function is evaluated only when the step before it has been taken. */
export function* stepsOf<Unknown extends Unforeseen = never>(
  children: Children,
  reader: Reader<Unknown>,
  parent: { place: string; memory: MemoryConfig | undefined },
): Generator<Placed<Unknown>> {
  let index = 0;
  for (const { element, memory, following } of flatten(children, reader, parent)) {
    const name = element.kind.charAt(0).toUpperCase() + element.kind.slice(1);
    yield { element, memory, following, place: `${parent.place} > ${name}[${index++}]` };
  }
}

/** Calls the workflow's own code, and names the place if it throws. */
export function callAt<Value>(place: string, code: () => Value): Value {
  try {
    return code();
  } catch (cause) {
    if (cause instanceof EspalierError) throw cause;
    throw new EspalierError("invalid_workflow", `${place} threw: ${messageOf(cause)}`, { cause });
  }
}
