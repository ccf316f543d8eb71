import { cost } from "@espalier/trellis-runtime/projection";
import { type ReactNode, useState } from "react";
import type { RunList } from "../src/wire.js";
import { useGet } from "./api.js";
import { dateTime, joined } from "./model/format.js";
import { toneOfRun } from "./model/step.js";
import { Empty, Mark, Problem } from "./parts.js";
import { hrefOf } from "./route.js";

const pageSize = 50;

export function Runs({ selected }: { selected?: string }): ReactNode {
  const [q, setQuery] = useState("");
  const [limit, setLimit] = useState(pageSize);
  const path = `runs?${new URLSearchParams({ q, limit: String(limit) })}`;
  const { data, error } = useGet<RunList>(path, { everyMs: 1500, version: selected });
  return (
    <nav className="run-list" aria-label="Runs">
      <input
        type="search"
        aria-label="Search runs"
        placeholder="Search runs"
        value={q}
        onChange={(event) => setQuery(event.target.value)}
      />
      <Problem>{error}</Problem>
      {data?.total === 0 && (
        <Empty>{q ? "No run matches." : "No runs yet. Those started in a terminal also show here."}</Empty>
      )}
      <ul>
        {data?.runs.map(({ runId, workflow, title, status, queued, startedAt, spend, doubt }) => (
          <li key={runId}>
            <a
              href={hrefOf(
                workflow.startsWith("experiment:") ? { page: "experiments", experiment: runId } : { run: runId },
              )}
              title={runId}
              aria-current={runId === selected ? "page" : undefined}
            >
              <Mark tone={toneOfRun(status, doubt)} />
              <span className="clip">{title}</span>
              <small className="clip">
                {joined(queued ? "queued" : (doubt?.words ?? status), dateTime(startedAt), spend && cost(spend))}
              </small>
            </a>
          </li>
        ))}
      </ul>
      {data && data.total > data.runs.length && (
        <button type="button" onClick={() => setLimit(limit + pageSize)}>
          Show older runs
        </button>
      )}
    </nav>
  );
}
