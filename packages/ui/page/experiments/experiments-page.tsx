import { type ReactNode, Suspense } from "react";
import type { ExperimentList, ReportPage } from "../../src/routes/experiments.js";
import { type Loaded, useGet } from "../api.js";
import { dateTime, joined } from "../model/format.js";
import { runTones } from "../model/step.js";
import { Empty, Field, Mark, Problem } from "../parts.js";
import { go, hrefOf, type Route } from "../route.js";
import { Report } from "./report.js";
import "./experiments.css";

const pollMs = 2000;

interface ChoiceProps {
  label: string;
  route: Route;
  /** The part of the route that holds the choice. */
  name: "by" | "arm" | "against";
  choices: readonly string[];
  /** What to call the choice of nothing. Without it, the first choice is the default. */
  none?: string;
}

function Choice({ label, route, name, choices, none }: ChoiceProps): ReactNode {
  const value = route[name] ?? (none ? "" : choices[0]);
  return (
    <Field label={label}>
      <select value={value} onChange={(event) => go({ ...route, [name]: event.target.value || undefined })}>
        {none && <option value="">{none}</option>}
        {choices.map((choice) => (
          <option key={choice} value={choice}>
            {choice}
          </option>
        ))}
      </select>
    </Field>
  );
}

const queryOf = (values: Record<string, string | undefined>): URLSearchParams =>
  new URLSearchParams(Object.entries(values).filter((entry): entry is [string, string] => entry[1] !== undefined));

type Query = Record<string, string | undefined>;

interface ShownProps extends Loaded<ReportPage> {
  /** Where the same thing is saved from, with the same `query`. */
  file: string;
  query: Query;
}

function Shown({ data, error, file, query }: ShownProps): ReactNode {
  const saved = (more: Query): string => `api/${file}?${queryOf({ ...query, ...more })}`;
  if (!data) return error ? <Problem>{error}</Problem> : <Empty>Reading the runs…</Empty>;
  return (
    <>
      <Problem>{error}</Problem>
      <Suspense>
        <Report view={data.view} name={file} csvOf={(table) => saved({ format: "csv", table })} />
        <p className="row">
          Save all of this as
          {["html", "json"].map((format) => (
            <a key={format} href={saved({ format })} download>
              {format.toUpperCase()}
            </a>
          ))}
        </p>
      </Suspense>
    </>
  );
}

function Experiment({ id, route, list }: { id: string; route: Route; list?: ExperimentList }): ReactNode {
  const path = `experiments/${encodeURIComponent(id)}`;
  const { by, arm, against } = route;
  const query = { by, arm, against };
  const status = list?.experiments.find((experiment) => experiment.id === id)?.status;
  const everyMs = status === "running" ? pollMs : undefined;
  const loaded = useGet<ReportPage>(`${path}/view?${queryOf(query)}`, { everyMs, version: status });
  const { arms = [] } = loaded.data ?? {};
  const without = (other: string | undefined): string[] => arms.filter((name) => name !== other);
  return (
    <div className="sheet wide">
      <div className="report-head">
        <h1>Experiment {id}</h1>
        {arms.length > 1 && (
          <>
            <Choice label="Compare" route={route} name="arm" choices={without(against)} none="choose an arm" />
            <Choice label="Against" route={route} name="against" choices={without(arm)} none="choose an arm" />
          </>
        )}
        <Choice label="Group agent tasks by" route={route} name="by" choices={list?.fields ?? []} none="nothing" />
      </div>
      <Shown {...loaded} file={`${path}/file`} query={query} />
    </div>
  );
}

function Ordinary({ by }: Pick<Route, "by">): ReactNode {
  const loaded = useGet<ReportPage>(`experiments/ordinary?${queryOf({ by })}`, { everyMs: pollMs });
  return <Shown {...loaded} file="experiments/ordinary-file" query={{ by }} />;
}

export function ExperimentsPage({ route }: { route: Route }): ReactNode {
  const { data, error } = useGet<ExperimentList>("experiments", { everyMs: pollMs });
  if (route.experiment) return <Experiment id={route.experiment} route={route} list={data} />;
  return (
    <div className="sheet wide">
      <div>
        <h1>Experiments</h1>
        <p className="muted">Which strategy, model or memory solves your own tasks at the least cost.</p>
      </div>
      <Problem>{error}</Problem>
      {data?.experiments.length === 0 && (
        <Empty>
          None yet. Start one with <code>espalier experiment cheapest</code> or{" "}
          <code>espalier experiment run FILE</code>.
        </Empty>
      )}
      <nav className="experiment-list" aria-label="Experiments" hidden={!data?.experiments.length}>
        <ul>
          {data?.experiments.map(({ id, status, startedAt }) => (
            <li key={id}>
              <a href={hrefOf({ page: "experiments", experiment: id })}>
                <Mark tone={runTones[status]} />
                <strong className="clip">{id}</strong>
                <small className="clip">
                  {joined(status === "succeeded" ? "finished" : status, dateTime(startedAt))}
                </small>
              </a>
            </li>
          ))}
        </ul>
      </nav>
      <div className="report-head">
        <div>
          <h2>Ordinary runs</h2>
          <p className="muted">Their tasks differ, so a difference between groups shows no cause.</p>
        </div>
        <Choice label="Group agent tasks by" route={route} name="by" choices={data?.fields ?? []} />
      </div>
      <Ordinary by={route.by} />
    </div>
  );
}
