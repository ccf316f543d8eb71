import { type ReactNode, Suspense } from "react";
import type { ExperimentList, ReportPage } from "../../src/routes/experiments.js";
import { useGet } from "../api.js";
import { dateTime, joined } from "../model/format.js";
import { runTones } from "../model/step.js";
import { Empty, Field, Mark, Problem } from "../parts.js";
import { go, hrefOf, type Route } from "../route.js";
import { Report } from "./report.js";

const pollMs = 2000;

function GroupBy({ route, fields, none }: { route: Route; fields: readonly string[]; none: string }): ReactNode {
  return (
    <Field label="Group agent tasks by">
      <select value={route.by ?? ""} onChange={(event) => go({ ...route, by: event.target.value || undefined })}>
        <option value="">{none}</option>
        {fields.map((field) => (
          <option key={field}>{field}</option>
        ))}
      </select>
    </Field>
  );
}

const queryOf = (values: Record<string, string | undefined>): URLSearchParams =>
  new URLSearchParams(Object.entries(values).filter((entry): entry is [string, string] => entry[1] !== undefined));

function Shown({ page, error }: { page?: ReportPage; error?: string }): ReactNode {
  return (
    <>
      <Problem>{error}</Problem>
      <Suspense>{page && <Report view={page.view} />}</Suspense>
    </>
  );
}

function Experiment({ id, route, list }: { id: string; route: Route; list?: ExperimentList }): ReactNode {
  const path = `experiments/${encodeURIComponent(id)}`;
  const { by } = route;
  const status = list?.experiments.find((experiment) => experiment.id === id)?.status;
  const everyMs = status === "running" ? pollMs : undefined;
  const { data, error } = useGet<ReportPage>(`${path}/view?${queryOf({ by })}`, { everyMs, version: status });
  return (
    <div className="sheet wide">
      <div className="row searching">
        <h1>Experiment {id}</h1>
        <span className="grow" />
        <GroupBy route={route} fields={list?.fields ?? []} none="nothing" />
      </div>
      <Shown page={data} error={error} />
      {data && (
        <p className="row">
          Save as
          {["html", "csv", "json"].map((format) => (
            <a key={format} href={`api/${path}/file?${queryOf({ format, by })}`} download>
              {format.toUpperCase()}
            </a>
          ))}
        </p>
      )}
    </div>
  );
}

function Ordinary({ by }: { by: string }): ReactNode {
  const { data, error } = useGet<ReportPage>(`experiments/ordinary?${queryOf({ by })}`);
  return <Shown page={data} error={error} />;
}

export function ExperimentsPage({ route }: { route: Route }): ReactNode {
  const { data, error } = useGet<ExperimentList>("experiments", { everyMs: pollMs });
  if (route.experiment) return <Experiment id={route.experiment} route={route} list={data} />;
  return (
    <div className="sheet wide">
      <div>
        <h1>Experiments</h1>
        <p className="muted">Whether memory, or a cheaper model, pays for itself on your own tasks.</p>
      </div>
      <Problem>{error}</Problem>
      {data?.experiments.length === 0 && (
        <Empty>
          None yet. Start one with <code>espalier experiment run FILE</code>.
        </Empty>
      )}
      <nav className="run-list" aria-label="Experiments">
        <ul>
          {data?.experiments.map(({ id, status, startedAt }) => (
            <li key={id}>
              <a href={hrefOf({ page: "experiments", experiment: id })}>
                <Mark tone={runTones[status]} />
                <span className="clip">{id}</span>
                <small className="clip">
                  {joined(status === "succeeded" ? "finished" : status, dateTime(startedAt))}
                </small>
              </a>
            </li>
          ))}
        </ul>
      </nav>
      <div className="row searching">
        <div>
          <h2>Ordinary runs</h2>
          <p className="muted">Their tasks differ, so a difference between groups shows no cause.</p>
        </div>
        <span className="grow" />
        <GroupBy route={route} fields={data?.fields ?? []} none="choose a field" />
      </div>
      {route.by && <Ordinary by={route.by} />}
    </div>
  );
}
