import "./inbox.css";
import { type ReactNode, useRef } from "react";
import type { Setup } from "../../src/wire.js";
import { useGet } from "../api.js";
import { useKept } from "../kept.js";
import { Launcher } from "../launcher.js";
import { Problem } from "../parts.js";
import type { Route } from "../route.js";
import { RequestBox } from "./request-box.js";
import { Runs } from "./runs.js";
import { Settings } from "./settings.js";

/** For a server whose own launcher starts another workflow. */
function FoldedRequestBox({ setup }: { setup: Setup }): ReactNode {
  const [open, setOpen] = useKept("request:open", false);
  return (
    <details
      className="panel"
      open={open}
      onToggle={({ target, currentTarget }) => target === currentTarget && setOpen(currentTarget.open)}
    >
      <summary>Run or queue a request</summary>
      <div className="folded">{open && <RequestBox setup={setup} />}</div>
    </details>
  );
}

function Starting({ atStart }: { atStart: Setup }): ReactNode {
  const { data: present, error } = useGet<Setup>("launcher");
  const setup = present ?? atStart;
  const takesRequests = setup.offers.includes("solve") || setup.offers.includes("enqueue");
  return (
    <>
      {setup.form && <Launcher {...setup} form={setup.form} />}
      {takesRequests && !setup.form && (
        <div className="panel stack">
          <h2>New request</h2>
          <RequestBox setup={setup} />
        </div>
      )}
      {error ? <Problem>{error}</Problem> : present?.project.checks && <Settings setup={present} />}
      {takesRequests && setup.form && <FoldedRequestBox setup={setup} />}
    </>
  );
}

export function InboxPage({ setup, route }: { setup: Setup; route: Route }): ReactNode {
  const side = useRef<HTMLElement>(null);
  const toForm = (): void => side.current?.querySelector<HTMLElement>("textarea, input, select")?.focus();
  return (
    <div className="inbox">
      <div className="stack">
        <div className="row">
          <h1 className="grow">Inbox</h1>
          <button type="button" className="primary to-form" onClick={toForm}>
            New run
          </button>
        </div>
        <Runs q={route.q} />
      </div>
      <section ref={side} className="stack loose starting" aria-label="Start a run">
        <Starting atStart={setup} />
      </section>
    </div>
  );
}
