import type { Primer, StoredMemory } from "@espalier/memory-core";
import { count } from "@espalier/trellis-runtime/projection";
import { type ReactNode, useState } from "react";
import type { Banks, MemoryList } from "../src/wire.js";
import { post, useGet } from "./api.js";
import { dateTime, joined } from "./model/format.js";
import { Confirm, Empty, Field, Problem } from "./parts.js";
import { go, hrefOf, type Route } from "./route.js";

const pageSize = 50;

function Entry({ entry, forgotten }: { entry: StoredMemory | Primer; forgotten?(): void }): ReactNode {
  const [asking, setAsking] = useState(false);
  const memory = "metadata" in entry ? entry : undefined;
  const { run, role, kind, outcome, replaces } = memory?.metadata ?? {};
  const forget = (): Promise<void> =>
    post("memory/forget", { bank: entry.bank, id: entry.id, primer: !memory }).then(forgotten);
  return (
    <li className="panel stack tight">
      <p className="prose">{entry.text}</p>
      <div className="row">
        <small>
          {memory
            ? joined(kind, outcome, replaces && `replaces ${replaces}`, role, dateTime(memory.timestamp))
            : "primer"}
        </small>
        {run && (
          <a className="small" href={hrefOf({ run })}>
            From run {run}
          </a>
        )}
        {entry.tags.map((tag) => (
          <code key={tag}>{tag}</code>
        ))}
        <small className="clip grow mono" title={entry.id}>
          {entry.id}
        </small>
        {forgotten && (
          <button type="button" onClick={() => setAsking(true)}>
            Forget
          </button>
        )}
      </div>
      {asking && (
        <Confirm title="Forget this?" verb="Forget for good" danger submit={forget} close={() => setAsking(false)}>
          <p className="prose">{entry.text.slice(0, 600)}</p>
          <p className="muted">No later run will recall it. The journals of earlier runs keep their own copies.</p>
        </Confirm>
      )}
    </li>
  );
}

function Bank({ bank, q, by, readOnly }: { bank: string; q: string; by: string; readOnly: boolean }): ReactNode {
  const [limit, setLimit] = useState(pageSize);
  const [version, setVersion] = useState(0);
  const { data, error } = useGet<MemoryList>(`memory?${new URLSearchParams({ bank, q, by, limit: String(limit) })}`, {
    version,
  });
  if (error || !data) return <Problem>{error}</Problem>;
  const entry = (prefix: string) => (item: StoredMemory | Primer) => (
    <Entry key={prefix + item.id} entry={item} forgotten={readOnly ? undefined : () => setVersion(version + 1)} />
  );
  if (data.total + data.primers.length === 0) return <Empty>{q ? "Nothing matches." : "This bank is empty."}</Empty>;
  return (
    <>
      <p className="muted" role="status">
        {joined(
          count(data.total, "memory", "memories"),
          data.primers.length > 0 && count(data.primers.length, "primer"),
        )}
      </p>
      <ul className="stack">
        {data.primers.map(entry("primer "))}
        {data.memories.map(entry("memory "))}
      </ul>
      {data.total > data.memories.length && (
        <button type="button" onClick={() => setLimit(limit + pageSize)}>
          Show more
        </button>
      )}
    </>
  );
}

export function MemoryPage({ route }: { route: Route }): ReactNode {
  const { data, error } = useGet<Banks>("memory/banks");
  const [by, setBy] = useState("words");
  const { trialBanks = [] } = data ?? {};
  const banks = [...new Set([data?.preferred, ...(data?.banks ?? []), ...trialBanks, route.bank])].filter(
    (name) => name !== undefined,
  );
  const bank = data && (route.bank ?? banks[0]);
  const { q = "" } = route;
  return (
    <div className="sheet">
      <div>
        <h1>Memory</h1>
        <p className="muted">What runs have learned, and what later runs may recall.</p>
      </div>
      <Problem>{error}</Problem>
      {data && !bank && (
        <Empty>
          No bank holds anything. Set <code>memory</code> in the project's config, and runs will learn.
        </Empty>
      )}
      {bank && (
        <>
          <form
            className="row searching"
            onSubmit={(event) => {
              event.preventDefault();
              go({ page: "memory", bank, q: String(new FormData(event.currentTarget).get("q")) });
            }}
          >
            <Field label="Bank">
              <select value={bank} onChange={(event) => go({ page: "memory", bank: event.target.value })}>
                {banks.map((name) => (
                  <option key={name}>{name}</option>
                ))}
              </select>
            </Field>
            <Field label="Search for">
              <input key={q} name="q" type="search" defaultValue={q} />
            </Field>
            <Field label="Match">
              <select value={by} onChange={(event) => setBy(event.target.value)}>
                <option value="words">Every word, whatever the tags</option>
                <option value="recall">As a task would recall</option>
              </select>
            </Field>
            <button type="submit">Search</button>
          </form>
          {by === "recall" && (
            <small>
              Recall holds {data.tags.length > 0 ? `the config's tags: ${data.tags.join(", ")}` : "no tags"}.
            </small>
          )}
          {trialBanks.includes(bank) && (
            <p className="muted">This bank belongs to an arm of an experiment, so it can only be read.</p>
          )}
          <Bank key={bank} bank={bank} q={q} by={by} readOnly={trialBanks.includes(bank)} />
        </>
      )}
    </div>
  );
}
