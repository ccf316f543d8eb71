import { type ReactNode, useState } from "react";
import type { Banks } from "../src/routes/memory.js";
import { useGet } from "./api.js";
import { useKept } from "./kept.js";
import { Entries } from "./memory/entries.js";
import { Unanswered } from "./memory/unanswered.js";
import { Empty, Field } from "./parts.js";
import { go, hrefOf, type Route } from "./route.js";
import "./memory/memory.css";

const optionsOf = (names: readonly string[]): ReactNode =>
  names.map((name) => (
    <option key={name} value={name}>
      {name}
    </option>
  ));

function Search({ route, retry }: { route: Route; retry(): void }): ReactNode {
  /** Each search reads the store anew, even if it is the same as the last. */
  const [round, setRound] = useState(0);
  const { data, error } = useGet<Banks>("memory/banks", { version: round });
  const [draft, setDraft] = useKept<string | null>(`memory search:${hrefOf(route)}`, null);
  if (!data) return <Unanswered error={error} retry={retry} />;

  const { preferred, trialBanks } = data;
  const banks = [...new Set([preferred, ...data.banks, route.bank])].filter(
    (name): name is string => name !== undefined && !trialBanks.includes(name),
  );
  const { bank = banks[0] ?? trialBanks[0], q = "" } = route;
  if (bank === undefined)
    return (
      <Empty>
        No bank holds anything. Set <code>memory</code> in the project's config, and runs will learn.
      </Empty>
    );
  const by = route.mode === "recall" ? "recall" : "words";
  const readOnly = trialBanks.includes(bank);

  function search(changes?: Route): void {
    const next: Route = { page: "memory", bank, q: (draft ?? q) || undefined, mode: route.mode, ...changes };
    setDraft(undefined);
    if (hrefOf(next) === hrefOf(route)) setRound(round + 1);
    else go(next);
  }

  return (
    <>
      <form
        className="memory-search"
        onSubmit={(event) => {
          event.preventDefault();
          search();
        }}
      >
        <Field label="Bank">
          <select value={bank} title={bank} onChange={(event) => search({ bank: event.target.value })}>
            {optionsOf(banks)}
            {trialBanks.length > 0 && <optgroup label="Of experiments, to read only">{optionsOf(trialBanks)}</optgroup>}
          </select>
        </Field>
        <Field label="Match">
          <select value={by} onChange={(event) => search({ mode: event.target.value })}>
            <option value="words">Every word, whatever the tags</option>
            <option value="recall">As a task would recall</option>
          </select>
        </Field>
        <div className="memory-query">
          <Field label="Search for">
            <input type="search" value={draft ?? q} onChange={(event) => setDraft(event.target.value)} />
          </Field>
          <button type="submit">Search</button>
        </div>
      </form>
      {readOnly && <p className="muted">This bank belongs to an arm of an experiment, so it can only be read.</p>}
      <Entries
        key={`${round} ${hrefOf(route)} ${bank}`}
        search={{ bank, q, by }}
        readOnly={readOnly}
        retry={() => setRound(round + 1)}
      />
    </>
  );
}

export function MemoryPage({ route }: { route: Route }): ReactNode {
  const [attempt, setAttempt] = useState(0);
  return (
    <div className="sheet">
      <div>
        <h1>Memory</h1>
        <p className="muted">What runs have learned, and what later runs may recall.</p>
      </div>
      <Search key={attempt} route={route} retry={() => setAttempt(attempt + 1)} />
    </div>
  );
}
