import { count, whole } from "@espalier/trellis-runtime/projection";
import { type ReactNode, useEffect, useRef } from "react";
import { type Group, groups, type InboxRow, type RunList } from "../../src/inbox/wire.js";
import { useGet } from "../api.js";
import { keep, readKept, useKept } from "../kept.js";
import { Empty, Problem } from "../parts.js";
import { replace } from "../route.js";
import { Row } from "./row.js";

const titles: Record<Group, string> = {
  needs: "Needs you",
  ready: "Ready to review",
  running: "Running",
  queued: "Queued",
  failed: "Failed",
  done: "Done",
};
const firstRows: Record<Group, number> = { needs: 25, ready: 25, running: 25, queued: 10, failed: 10, done: 25 };
const moreRows = 100;

const headingId = (group: Group): string => `group-${group}`;

export function QueueHelp(): ReactNode {
  return (
    <>
      The queue waits until you run <code>espalier queue run</code> in the project. A running{" "}
      <code>espalier watch</code> works through it too.
    </>
  );
}

interface GroupProps {
  group: Group;
  rows: InboxRow[];
  total: number;
  showMore(): void;
  /** For a group that can be folded. */
  fold?: { open: boolean; toggle(): void };
}

function RunGroup({ group, rows, total, showMore, fold }: GroupProps): ReactNode {
  const list = useRef<HTMLUListElement>(null);
  const heading = (
    <>
      {titles[group]} <span className="counter">{whole(total)}</span>
    </>
  );
  const rest = total - rows.length;
  function more(): void {
    // The new rows come between this one and the button, and the keyboard should reach them next.
    list.current?.querySelector<HTMLElement>("li:last-child a")?.focus({ preventScroll: true });
    showMore();
  }
  return (
    <section className="inbox-group" aria-labelledby={headingId(group)}>
      <header>
        <h2 id={headingId(group)} tabIndex={-1}>
          {fold ? (
            <button type="button" aria-expanded={fold.open} onClick={fold.toggle}>
              {heading}
            </button>
          ) : (
            heading
          )}
        </h2>
        {group === "queued" && (
          <small>
            <QueueHelp />
          </small>
        )}
        {group === "done" && <small>Applied, discarded, in a pull request, or replaced by a later run</small>}
      </header>
      {fold?.open !== false && rows.length > 0 && (
        <>
          <ul ref={list}>
            {rows.map((row) => (
              <Row key={row.runId} row={row} />
            ))}
          </ul>
          {rest > 0 && (
            <button type="button" className="more" onClick={more}>
              Show {rest > moreRows ? `${moreRows} more of ${whole(rest)}` : `${rest} more`}
            </button>
          )}
        </>
      )}
    </section>
  );
}

function Jumps({ counts }: Pick<RunList, "counts">): ReactNode {
  function jump(group: Group): void {
    const heading = document.getElementById(headingId(group));
    heading?.focus({ preventScroll: true });
    heading?.scrollIntoView();
  }
  return (
    <div className="row jumps">
      {groups.map(
        (group) =>
          counts[group] > 0 && (
            <button key={group} type="button" onClick={() => jump(group)}>
              {titles[group]} <span className="counter">{whole(counts[group])}</span>
            </button>
          ),
      )}
    </div>
  );
}

export function Runs({ q = "" }: { q?: string }): ReactNode {
  const [limits, setLimits] = useKept("inbox:limits", firstRows);
  const [showsDone, setShowsDone] = useKept("inbox:done", false);
  const searching = q.trim() !== "";
  const asked = groups.map((group) => [group, String(group !== "done" || showsDone || searching ? limits[group] : 0)]);
  const { data, error } = useGet<RunList>(`runs?${new URLSearchParams([["q", q], ...asked])}`, { everyMs: 2000 });
  const hasLoaded = data !== undefined;
  // Back from a run, the keyboard goes on from that run's row.
  useEffect(() => {
    const opened = readKept<string>("inbox:opened");
    if (hasLoaded && opened && document.activeElement?.tagName === "MAIN")
      document.querySelector<HTMLElement>(`[data-run="${CSS.escape(opened)}"]`)?.focus({ preventScroll: true });
  }, [hasLoaded]);
  return (
    <nav
      className="stack loose"
      aria-label="Runs"
      onClickCapture={({ target }) => keep("inbox:opened", (target as HTMLElement).dataset.run)}
    >
      <div className="stack">
        <input
          type="search"
          aria-label="Search runs"
          placeholder="Search by request, id or status"
          maxLength={1000}
          value={q}
          onChange={({ target }) => replace(target.value ? { page: "runs", q: target.value } : {})}
        />
        {data && data.total > 10 && <Jumps counts={data.counts} />}
      </div>
      <p role="status" className="unseen">
        {searching && data && `${count(data.total, "run")} found`}
      </p>
      <Problem>{error}</Problem>
      {data?.total === 0 && (
        <Empty>{searching ? "No run matches." : "No runs yet. Those started in a terminal also show here."}</Empty>
      )}
      {groups.map(
        (group) =>
          data &&
          data.counts[group] > 0 && (
            <RunGroup
              key={group}
              group={group}
              rows={data.runs.filter((row) => row.group === group)}
              total={data.counts[group]}
              showMore={() => setLimits({ ...limits, [group]: limits[group] + moreRows })}
              fold={
                group === "done" && !searching ? { open: showsDone, toggle: () => setShowsDone(!showsDone) } : undefined
              }
            />
          ),
      )}
    </nav>
  );
}
