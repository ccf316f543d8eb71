import type { Needs } from "../engine/readiness.js";
import { EspalierError } from "../errors.js";
import type { RunStarted } from "../journal/events.js";
import { trellisSettings } from "../trellis/settings.js";
import { type Evaluator, stepsOf } from "./children.js";
import type { Children, Scope } from "./elements.js";
import { taskSettings } from "./plain-task.js";
import { parallelSettings, sequenceSettings } from "./walk.js";

const blindScope: Scope = {
  iteration: 0,
  output: (id: string): never => {
    throw new EspalierError("output_not_ready", `"${id}" has not run.`);
  },
};

/** A part that needs an output, or fails for any other reason, is judged when the walk reaches it. */
const evaluateBlind: Evaluator = (code) => {
  try {
    return code(blindScope);
  } catch {
    return null;
  }
};

/** Checks every part of the tree that depends on no output, so that its faults cost nothing. */
export function survey(tree: Children, started: RunStarted): Needs {
  const needs: Needs = { agents: new Set(), workspace: false, checks: false };
  const places = new Map<string, string>();
  const claim = (id: string, place: string): void => {
    const first = places.get(id);
    if (first)
      throw new EspalierError("invalid_workflow", `${first} and ${place} both have the id "${id}". Give each its own.`);
    places.set(id, place);
  };
  const visit = (children: Children, parent: string): void => {
    for (const { element, place } of stepsOf(children, evaluateBlind, parent)) {
      if (element.kind === "sequence") visit(sequenceSettings(element.props, place).children, place);
      else if (element.kind === "parallel") visit(parallelSettings(element.props, place).children, place);
      else if (element.kind === "task") {
        const { id, agent = [], edits } = taskSettings(element.props, place);
        claim(id, place);
        for (const one of agent) needs.agents.add(one);
        needs.workspace ||= edits;
      } else {
        const { id, agents, checks } = trellisSettings(element.props, place, started);
        claim(id, place);
        for (const one of Object.values(agents).flat()) needs.agents.add(one);
        needs.checks ||= checks.length > 0;
      }
    }
  };
  visit(tree, started.workflow);
  needs.workspace ||= needs.checks || [...needs.agents].some((agent) => agent.usesWorkspace);
  return needs;
}
