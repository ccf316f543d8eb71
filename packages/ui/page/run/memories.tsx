import type { TaskView } from "@espalier/trellis-runtime";
import type { ReactNode } from "react";
import type { RunState } from "../live-run.js";
import { joined } from "../model/format.js";
import { type Recalled, recalledBy } from "../model/recollections.js";
import { callsOf, type Step } from "../model/step.js";
import { Empty, Fold, numbered, Problem, Section, Verbatim } from "../parts.js";
import { hrefOf } from "../route.js";

function link({ bank, id }: { bank: string; id: string }): ReactNode {
  return (
    <a key={`${bank} ${id}`} className="small clip" href={hrefOf({ page: "memory", bank, q: id })}>
      {joined(bank, id)}
    </a>
  );
}

function Recollections({ all }: { all: Recalled[] }): ReactNode {
  return numbered(all).map(([key, { task, byTool, block, primers, memories, problems }]) => (
    <Fold
      key={key}
      open={key < 3}
      title={`${task.descriptor.meta.trellis?.node ?? task.id}, ${byTool ? "with the recall tool" : "before its prompt"}`}
    >
      {block && <Verbatim>{block}</Verbatim>}
      {[...primers, ...memories].map(link)}
      <Problem>{problems.join("\n")}</Problem>
    </Fold>
  ));
}

const retainedBy = (tasks: readonly TaskView[]) => tasks.flatMap((task) => task.retained ?? []);

/** A step that calls no agent, such as the outcome, uses no memory itself, and shows what the whole run did. */
export function Memories({ step, state }: { step: Step; state: RunState }): ReactNode {
  const all = state.tasks.filter(({ status }) => status !== "discarded");
  if (!all.some(({ descriptor }) => descriptor.memoryConfig)) return <Empty>This run has used no memory.</Empty>;
  const isOwn = callsOf(step).length > 0;
  const [tasks, whose] = isOwn ? [step.tasks, "this step"] : [all, "this run"];
  const [recalled, retained] = [recalledBy(tasks, state.events), retainedBy(tasks)];
  const elsewhere = recalled.length === 0 ? recalledBy(all, state.events) : [];
  return (
    <>
      <Section title={`Recalled by ${whose}`}>
        {recalled.length === 0 && <small>Nothing.</small>}
        <Recollections all={recalled} />
      </Section>
      {elsewhere.length > 0 && (
        <Section title="Recalled by other steps">
          <Recollections all={elsewhere} />
        </Section>
      )}
      <Section title={`Retained by ${whose}`}>
        {retained.length === 0 && <small>{state.run.status === "running" ? "Nothing so far." : "Nothing."}</small>}
        {numbered(retained).map(([key, record]) => (
          <div key={key} className="stack tight">
            <Verbatim>{record.text}</Verbatim>
            {state.undelivered.includes(record.id) ? <small>The store has not taken it yet.</small> : link(record)}
          </div>
        ))}
      </Section>
    </>
  );
}
