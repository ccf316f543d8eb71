import { EspalierError, messageOf } from "../errors.js";
import type { Children, Element, Scope } from "./elements.js";

/** An element that runs. */
export type Runnable = Exclude<Element, { kind: "fragment" | "component" }>;

export interface Placed {
  element: Runnable;
  /** Such as `Sequence > Parallel[1] > Task[0]`. It is the same on every walk. */
  place: string;
}

/** Calls a function child or a component. */
export type Evaluator = (code: (scope: Scope) => Children, place: string) => Children;

const kinds = new Set<unknown>(["task", "sequence", "parallel", "trellis", "fragment", "component"]);

function notAnElement(child: unknown, place: string): EspalierError {
  const found =
    child instanceof Promise
      ? "a promise"
      : typeof child === "string"
        ? `the text ${JSON.stringify(child.slice(0, 40))}`
        : `a value of type ${typeof child}`;
  const fix =
    child instanceof Promise ? "Components cannot be async; do that work in <Task run>." : "Only a <Task> takes text.";
  return new EspalierError("invalid_workflow", `${place} holds ${found} where a step belongs. ${fix}`);
}

function* flatten(child: Children, evaluate: Evaluator, place: string): Iterable<Runnable> {
  if (child === null || child === undefined || typeof child === "boolean") return;
  if (Array.isArray(child)) {
    for (const item of child) yield* flatten(item, evaluate, place);
    return;
  }
  if (typeof child === "function") return yield* flatten(evaluate(child, `A function in ${place}`), evaluate, place);
  const element = child as Element;
  if (!kinds.has(element.kind)) throw notAnElement(child, place);
  if (element.kind === "fragment") return yield* flatten(element.props.children, evaluate, place);
  if (element.kind !== "component") return yield element;
  const { component, props } = element;
  if (typeof component !== "function") {
    const message = `${place} holds <${String(component)}>, which is not a component. Check its name and its import.`;
    throw new EspalierError("invalid_workflow", message);
  }
  const made = evaluate(
    (scope) => component(props as never, scope),
    `<${component.name || "A component"}> in ${place}`,
  );
  yield* flatten(made, evaluate, place);
}

/** The steps among some children. It is lazy: a function is evaluated only when the step before it has been taken. */
export function* stepsOf(children: Children, evaluate: Evaluator, parent: string): Generator<Placed> {
  let index = 0;
  for (const element of flatten(children, evaluate, parent)) {
    const name = element.kind.charAt(0).toUpperCase() + element.kind.slice(1);
    yield { element, place: `${parent} > ${name}[${index++}]` };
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
