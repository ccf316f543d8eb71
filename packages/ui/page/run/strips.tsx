import type { RunView } from "@espalier/trellis-runtime";
import type { ReactNode } from "react";
import { type RunState, useNow } from "../live-run.js";
import { enforcementSummary, type Fact, spendFacts, trellisFacts } from "../model/pinned.js";
import { Badge, Fold } from "../parts.js";

function Capabilities({ run: { enforcement } }: { run: RunView }): ReactNode {
  const subjects = Object.entries(enforcement);
  if (subjects.length === 0) return <p className="small muted">Enforcement: not persisted</p>;
  const title = (
    <>
      <span>Enforcement</span>
      {enforcementSummary(enforcement).map((status) => (
        <Badge key={status.words} {...status} />
      ))}
    </>
  );
  return (
    <Fold title={title}>
      <table>
        <thead>
          <tr>
            <th>For</th>
            <th>Confined by</th>
            <th>Enforced</th>
            <th>Advisory</th>
          </tr>
        </thead>
        <tbody>
          {subjects.map(([subject, held]) => (
            <tr key={subject}>
              <td>{subject}</td>
              <td>{held.by}</td>
              <td>{held.enforced.join(", ") || "nothing"}</td>
              <td>{held.advisory.join(", ") || "nothing"}</td>
            </tr>
          ))}
        </tbody>
      </table>
      <small>What is advisory rests on the agent or command behaving well.</small>
    </Fold>
  );
}

/** All of it is read from the selected run's own events. */
export function Strips({ state, trellis }: { state: RunState; trellis: boolean }): ReactNode {
  const { status, maxConcurrency } = state.run;
  const now = useNow(status === "running");
  const pinned: Fact[] = trellis
    ? trellisFacts(state.tree)
    : [{ label: "Concurrency", value: maxConcurrency, detail: "pinned" }];
  return (
    <div className="strips">
      <section aria-label="This run's limits and spend">
        <dl className="facts">
          {[...pinned, ...spendFacts(state, now)].map(({ label, value, detail }) => (
            <div key={label}>
              <dt>{label}</dt>
              {value === undefined ? (
                <dd className="muted">not persisted</dd>
              ) : (
                <dd>
                  <strong>{value}</strong> <small>{detail}</small>
                </dd>
              )}
            </div>
          ))}
        </dl>
      </section>
      <section aria-label="What was enforced" className="capabilities">
        <Capabilities run={state.run} />
      </section>
    </div>
  );
}
