import type { ReactNode } from "react";
import type { Setup } from "../../src/wire.js";

function Checks({ project: { checks = [], checksFound }, form }: Setup): ReactNode {
  if (checks.length === 0 && form) return "None, so a result rests on the agents' word.";
  if (checks.length === 0)
    return (
      <span className="bad tinted">
        None was found, and a request needs one. Add <code>checks: ["make test"]</code> with your own command to{" "}
        <code>espalier.config.ts</code>.
      </span>
    );
  return (
    <>
      {checks.map((check) => (
        <code key={check}>{check}</code>
      ))}
      {checksFound && <small>Found in the project's files</small>}
    </>
  );
}

/** What the project has decided for the next launch. */
export function Settings({ setup }: { setup: Setup }): ReactNode {
  const { agents, criticalWork, approvePlans } = setup.project;
  return (
    <div className="panel stack">
      <h2>From the project's config</h2>
      <dl className="pairs">
        <dt>Checks</dt>
        <dd>
          <Checks {...setup} />
        </dd>
        <dt>Agents</dt>
        <dd>
          {agents
            ? Object.entries(agents).map(([role, ids]) => (
                <span key={role}>
                  {role} <code>{ids.join(", ")}</code>
                </span>
              ))
            : "Detected on this machine at launch."}
        </dd>
        {(setup.form || criticalWork) && (
          <>
            <dt>Critical work</dt>
            <dd>
              {criticalWork ? "Allowed within the config's policy." : "No policy, so only Terra and Luna edit files."}
            </dd>
          </>
        )}
        {!setup.form && approvePlans && (
          <>
            <dt>Plans</dt>
            <dd>Each waits for your approval.</dd>
          </>
        )}
      </dl>
      <small>To change these, edit the config. The page cannot.</small>
    </div>
  );
}
