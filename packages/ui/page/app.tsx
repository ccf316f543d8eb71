import { Component, type ReactNode, useEffect, useRef } from "react";
import type { Setup } from "../src/wire.js";
import { useGet } from "./api.js";
import { ExperimentsPage } from "./experiments/experiments-page.js";
import { InboxPage } from "./inbox/inbox-page.js";
import { useKept } from "./kept.js";
import { MemoryPage } from "./memory-page.js";
import { Problem } from "./parts.js";
import { useHeldFocus, useKeptPlace } from "./place.js";
import { hrefOf, type Route, useRoute } from "./route.js";
import { RunPage } from "./run/run-page.js";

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
  if (route.run) return <RunPage runId={route.run} route={route} setup={setup} />;
  if (route.page === "memory") return <MemoryPage route={route} />;
  if (route.page === "experiments") return <ExperimentsPage route={route} />;
  return <InboxPage setup={setup} route={route} />;
}

const titles = { inbox: "Inbox", memory: "Memory", experiments: "Experiments" };

export function App(): ReactNode {
  const route = useRoute();
  const { data: setup, error } = useGet<Setup>("setup");
  const main = useRef<HTMLElement>(null);
  const page = route.run ? undefined : route.page === "memory" || route.page === "experiments" ? route.page : "inbox";
  const place = route.run ?? route.experiment ?? titles[page ?? "inbox"];
  const [search, setSearch] = useKept("inbox:search", "");
  useEffect(() => {
    if (page === "inbox") setSearch(route.q);
  }, [page, route.q, setSearch]);
  useKeptPlace(route, place, main);
  useHeldFocus(main);
  useEffect(() => {
    document.title = `${place} · Espalier`;
  }, [place]);
  const link = (to: keyof typeof titles, target: Route): ReactNode => (
    <a href={hrefOf(target)} aria-current={to === page ? "page" : undefined}>
      {titles[to]}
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
          {link("inbox", search && page !== "inbox" ? { page: "runs", q: search } : {})}
          {link("memory", { page: "memory" })}
          {link("experiments", { page: "experiments" })}
        </nav>
      </header>
      <main ref={main} tabIndex={-1}>
        <Problem>{setup ? undefined : error}</Problem>
        <Guard key={place}>{setup && <Page setup={setup} route={route} />}</Guard>
      </main>
    </div>
  );
}
