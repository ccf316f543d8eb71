import { type ReactNode, useEffect, useState } from "react";
import { Empty } from "../parts.js";

const patienceSeconds = 5;

/** Stands in for a reply of the memory store that has failed, or has not come yet. A late one is still shown. */
export function Unanswered({ error, retry }: { error?: string; retry(): void }): ReactNode {
  const [late, setLate] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setLate(true), patienceSeconds * 1000);
    return () => clearTimeout(timer);
  }, []);
  if (!error && !late) return <Empty>Reading the memory store…</Empty>;
  return (
    <div className={`notice unanswered ${error ? "bad" : "doubtful"}`}>
      <p role="alert" className="prose">
        {error ??
          `The memory store has not answered for ${patienceSeconds} seconds. It may be busy or out of reach. This page is still waiting, and the other pages work meanwhile.`}
      </p>
      <button type="button" onClick={retry}>
        Try again
      </button>
    </div>
  );
}
