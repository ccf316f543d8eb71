import { Component, type ReactNode, useEffect, useRef } from "react";
import type { Setup } from "../src/wire.js";
import { useGet } from "./api.js";
import { ExperimentsPage } from "./experiments/experiments-page.js";
import { Launcher } from "./launcher.js";
import { MemoryPage } from "./memory-page.js";
import { Problem } from "./parts.js";
import { useHeldFocus, useKeptPlace } from "./place.js";
import { hrefOf, type Route, useRoute } from "./route.js";
import { RunPage } from "./run/run-page.js";
import { Runs } from "./runs.js";

/** Keeps a record that cannot be drawn from blanking the whole page. */
class Guard extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error ? <Problem>{`This cannot be shown: ${error.message}`}</Problem> : this.props.children;
  }
}

function Page({ setup, route }: { setup: Setup; route: Route }): ReactNode {
  if (route.run) return <RunPage runId={route.run} route={route} view={setup.workflow.view} />;
  if (route.page === "memory") return <MemoryPage route={route} />;
  if (route.page === "experiments") return <ExperimentsPage route={route} />;
  return (
    <>
      {route.page !== "runs" && <Launcher setup={setup} />}
      <div className="sheet">
        <h1>Runs</h1>
        <Runs />
      </div>
    </>
  );
}

export function App(): ReactNode {
  const route = useRoute();
  const { data: setup, error } = useGet<Setup>("setup");
  const main = useRef<HTMLElement>(null);
  const place = route.run ?? route.experiment ?? route.page ?? "New run";
  useKeptPlace(route, place, main);
  useHeldFocus(main);
  useEffect(() => {
    document.title = `${place} · Espalier`;
  }, [place]);
  const link = (page: Route["page"], words: string): ReactNode => (
    <a href={hrefOf({ page })} aria-current={!route.run && route.page === page ? "page" : undefined}>
      {words}
    </a>
  );
  return (
    <div className="shell">
      <header className="top-bar">
        <button type="button" className="skip" onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
        <p className="brand">
          <img src="icon.svg" alt="" width="22" height="22" />
          <strong>Espalier</strong>
          <span className="muted clip">{setup?.project.name}</span>
        </p>
        <nav className="pages" aria-label="Pages">
          {link(undefined, "New run")}
          {link("runs", "Runs")}
          {link("memory", "Memory")}
          {link("experiments", "Experiments")}
        </nav>
      </header>
      <main ref={main} tabIndex={-1}>
        <Problem>{error}</Problem>
        <Guard key={place}>{setup && <Page setup={setup} route={route} />}</Guard>
      </main>
    </div>
  );
}
