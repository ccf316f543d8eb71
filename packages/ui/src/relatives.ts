// Finds the runs that have grown from one first run by forks, revisions and rechecks.

import { isDeepStrictEqual } from "node:util";
import type { Journal, RunSummary } from "@espalier/trellis-runtime";
import { predecessorOf } from "@espalier/trellis-runtime/projection";
import { type Origin, originOf } from "./origin.js";
import type { Relative } from "./review-wire.js";

/** A fork keeps these of its original, so no other run's events have to be read. */
const isAlike = (one: RunSummary, other: RunSummary): boolean =>
  one.workflow === other.workflow && isDeepStrictEqual(one.input, other.input);

/** The function gives a run's family, oldest first and with the run itself. */
export function familyReader(journal: Journal): (runId: string) => Promise<Relative[]> {
  /** A run's origin never changes. */
  const origins = new Map<string, Origin | undefined>();

  async function readOrigin(run: RunSummary): Promise<Origin | undefined> {
    if (!origins.has(run.runId)) {
      // A damaged run says so on its own page, and must not hide the rest of its family.
      const outline = (await journal.outlines?.([run.runId]))?.get(run.runId);
      const [started] = outline ?? (await journal.read(run.runId).catch(() => []));
      if (started?.type !== "run.started") return predecessorOf(run);
      origins.set(run.runId, originOf({ ...run, forkedFrom: started.forkedFrom }));
    }
    return origins.get(run.runId);
  }

  return async (runId) => {
    const all = (await journal.list()).toReversed();
    let first = all.find((run) => run.runId === runId);
    if (!first) return [];
    for (const earlier of all.slice(0, all.indexOf(first)).toReversed())
      if ((await readOrigin(first))?.runId === earlier.runId) first = earlier;
    const family = [first];
    for (const later of all.slice(all.indexOf(first) + 1)) {
      const followed = predecessorOf(later)?.runId;
      if (!family.some((member) => member.runId === followed || isAlike(member, later))) continue;
      const origin = await readOrigin(later);
      if (family.some((member) => member.runId === origin?.runId)) family.push(later);
    }
    return Promise.all(
      family.map(async (run) => ({ runId: run.runId, status: run.status, origin: await readOrigin(run) })),
    );
  };
}
