import type { StoredEvent } from "@espalier/trellis-runtime";
import { count } from "@espalier/trellis-runtime/projection";
import { type ReactNode, useDeferredValue, useMemo, useState } from "react";
import { hasEveryWord } from "../../src/search.js";
import { gistOf } from "../model/events.js";
import { asText, timeOfDay } from "../model/format.js";
import { Empty, Verbatim } from "../parts.js";
import { LongList } from "./long-list.js";

const taskOf = (event: StoredEvent): string | undefined => ("id" in event ? event.id : undefined);

export function EventLog({ events }: { events: readonly StoredEvent[] }): ReactNode {
  const [typed, setTyped] = useState("");
  const [newestFirst, setNewestFirst] = useState(false);
  const [picked, pick] = useState<StoredEvent>();
  const filter = useDeferredValue(typed);
  const shown = useMemo(() => {
    const found = filter
      ? events.filter((event) => hasEveryWord([event.type, taskOf(event), gistOf(event)], filter))
      : events;
    return newestFirst ? found.toReversed() : found;
  }, [events, filter, newestFirst]);
  const row = (event: StoredEvent): ReactNode => (
    <button type="button" className="event" aria-pressed={event === picked} onClick={() => pick(event)}>
      <small>{event.seq}</small>
      <small>{timeOfDay(event.at)}</small>
      <span className="mono clip">{event.type}</span>
      <span className="clip">
        {taskOf(event)} <span className="muted">{gistOf(event).slice(0, 300)}</span>
      </span>
    </button>
  );
  return (
    <div className="split">
      <div className="listing">
        <div className="row toolbar">
          <input
            type="search"
            aria-label="Filter events"
            placeholder="Filter events"
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
          <label className="row grow small">
            <input type="checkbox" checked={newestFirst} onChange={(event) => setNewestFirst(event.target.checked)} />
            Newest first
          </label>
          <small>{count(shown.length, "event")}</small>
        </div>
        <LongList label="Events" items={shown} row={row} />
      </div>
      <section className="inspector" aria-label="Selected event">
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
        <div className="pane" tabIndex={0}>
          {picked ? (
            <Verbatim key={picked.seq}>{asText(picked)}</Verbatim>
          ) : (
            <Empty>Select an event to see it as it is stored.</Empty>
          )}
        </div>
      </section>
    </div>
  );
}
