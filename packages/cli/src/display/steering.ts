import type { Node } from "@espalier/trellis-ir";
import type { ApprovalView, Question } from "@espalier/trellis-runtime";
import { indent, prose } from "./format.js";
import { oneLine } from "./terminal.js";

export function questionLines(questions: readonly Question[]): string[] {
  return questions.flatMap(({ question, node, trellis, text, fallback, answer }) => {
    const state =
      answer === undefined
        ? fallback === undefined
          ? "It cannot go on without this."
          : `Meanwhile: ${fallback}`
        : `Answered: ${answer}`;
    return [
      oneLine(`${question}, from ${node}${trellis === "trellis" ? "" : ` of ${trellis}`}`),
      ...indent([...prose(text), oneLine(state, 2000)]),
    ];
  });
}

/** Goals are shown whole, since this is what the person approves. */
function programLines(node: Node): string[] {
  if (node.tag !== "agent")
    return [node.tag, ...indent((node.tag === "sequence" ? node.steps : node.branches).flatMap(programLines))];
  const { id, role, work, goal, paths, critical, acceptance } = node;
  const traits = [
    `${role} ${work}`,
    critical && `critical: ${critical.category}`,
    paths && `only ${paths.join(", ")}`,
  ].filter(Boolean);
  const criteria = acceptance.map(({ requirement }) => `must: ${oneLine(requirement, 2000)}`);
  return [
    oneLine(`${id} (${traits.join("; ")})`, 2000),
    ...indent([...prose(goal).map((line) => `| ${line}`), ...criteria]),
  ];
}

export function approvalLines(approvals: readonly ApprovalView[]): string[] {
  return approvals.flatMap(({ approval, message, program }) => [
    approval,
    ...indent([...prose(message), ...(program ? programLines(program) : [])]),
  ]);
}
