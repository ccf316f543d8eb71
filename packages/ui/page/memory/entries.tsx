import type { Primer, StoredMemory } from "@espalier/memory-core";
import { count } from "@espalier/trellis-runtime/projection";
import { type ReactNode, useId, useRef, useState } from "react";
import type { MemoryList } from "../../src/routes/memory.js";
import { post, useGet } from "../api.js";
import { useKept } from "../kept.js";
import { dateTime, joined, startOf } from "../model/format.js";
import { Confirm, Empty } from "../parts.js";
import { hrefOf } from "../route.js";
import { Unanswered } from "./unanswered.js";

type Item = StoredMemory | Primer;

const pageSize = 50;

const isPrimer = (item: Item): item is Primer => !("metadata" in item);
const keyOf = (item: Item): string => `${isPrimer(item) ? "primer" : "memory"} ${item.id}`;

function Entry({ item, forget }: { item: Item; forget?(): void }): ReactNode {
  const text = useId();
  const memory = "metadata" in item ? item : undefined;
  const { run, role, kind, outcome, replaces } = memory?.metadata ?? {};
  return (
    <li tabIndex={-1} data-entry={keyOf(item)}>
      <div className="stack tight">
        <p id={text} className="prose">
          {item.text}
        </p>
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
          {item.tags.map((tag) => (
            <code key={tag}>{tag}</code>
          ))}
          <small className="clip mono" title={item.id}>
            {item.id}
          </small>
        </div>
      </div>
      {forget && (
        <button type="button" aria-describedby={text} onClick={forget}>
          Forget
        </button>
      )}
    </li>
  );
}

/** `close` is told whether the item was forgotten. */
function Forgetting({ item, close }: { item: Item; close(forgotten: boolean): void }): ReactNode {
  const forgotten = useRef(false);
  async function submit(): Promise<void> {
    await post("memory/forget", { bank: item.bank, id: item.id, primer: isPrimer(item) });
    forgotten.current = true;
  }
  return (
    <Confirm title="Forget this?" verb="Forget for good" danger submit={submit} close={() => close(forgotten.current)}>
      <p className="prose">{startOf(item.text, 600)}</p>
      <p className="muted">No later run will recall it. The journals of earlier runs keep their own copies.</p>
    </Confirm>
  );
}

function summaryOf({ total, atLeast, primers, tags }: MemoryList): string {
  return joined(
    `${atLeast ? "At least " : ""}${count(total, "memory", "memories")}`,
    primers.length > 0 && count(primers.length, "primer"),
    tags && (tags.length > 0 ? `recalled with the config's tags: ${tags.join(", ")}` : "recalled with no tags"),
  );
}

interface EntriesProps {
  search: Record<"bank" | "q" | "by", string>;
  readOnly: boolean;
  retry(): void;
}

/** The results of one search. Give it a new key for each. */
export function Entries({ search, readOnly, retry }: EntriesProps): ReactNode {
  const query = new URLSearchParams(search);
  const [limit, setLimit] = useKept(`memories shown:${query}`, pageSize, "browser");
  const { data, error } = useGet<MemoryList>(`memory?${query}&limit=${limit}`);
  const [asked, setAsked] = useState<{ item: Item; neighbour?: Item }>();
  /** It is left out of `staleIn`, the reply that was on show when it was forgotten. */
  const [gone, setGone] = useState<{ item: Item; staleIn?: MemoryList }>();
  const place = useRef<HTMLDivElement>(null);

  const all = data && !error ? [...data.primers, ...data.memories] : [];
  const items = all.filter((item) => !(gone && gone.staleIn === data && keyOf(item) === keyOf(gone.item)));
  const hasMore = data && (data.atLeast || data.total > data.memories.length);
  const isWaiting = !data || (hasMore && data.memories.length < limit);

  function close(forgotten: boolean): void {
    setAsked(undefined);
    if (!asked || !forgotten) return;
    setGone({ item: asked.item, staleIn: data });
    const next = asked.neighbour && `[data-entry="${CSS.escape(keyOf(asked.neighbour))}"]`;
    ((next && place.current?.querySelector<HTMLElement>(next)) || place.current)?.focus();
  }

  /** The button gives way to the new entries, so the keyboard goes on from the last of the old ones. */
  function showMore(): void {
    place.current?.querySelector<HTMLElement>("li:last-child")?.focus({ preventScroll: true });
    setLimit(limit + pageSize);
  }

  const ask = (item: Item, at: number) => () => setAsked({ item, neighbour: items[at + 1] ?? items[at - 1] });

  return (
    <div ref={place} className="stack" tabIndex={-1}>
      <div role="status" className="muted memory-status">
        {data && !error && <p>{summaryOf(data)}</p>}
        {gone && <p>Forgot “{startOf(gone.item.text, 80)}”</p>}
      </div>
      {items.length > 0 && (
        <ul className="memories">
          {items.map((item, at) => (
            <Entry key={keyOf(item)} item={item} forget={readOnly ? undefined : ask(item, at)} />
          ))}
        </ul>
      )}
      {error || isWaiting ? (
        <Unanswered error={error} retry={retry} />
      ) : hasMore ? (
        <button type="button" onClick={showMore}>
          Show more
        </button>
      ) : (
        items.length === 0 && <Empty>{search.q ? "Nothing matches." : "This bank is empty."}</Empty>
      )}
      {asked && <Forgetting item={asked.item} close={close} />}
    </div>
  );
}
