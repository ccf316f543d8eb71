// Queues the runs that `watch` decides on.

import type { RunView } from "@espalier/trellis-runtime";
import { type Placed, planRevision } from "@espalier/trellis-runtime/internal";
import { planRequest, type RequestTerms } from "../commands/solve/request.js";
import { firstLineOf } from "../display/queue.js";
import { logLine } from "../display/terminal.js";
import { fetchBase, type Host } from "../pull/host.js";
import { numberedRuns } from "../pull/lineage.js";
import { type Origin, originOf } from "../pull/origin.js";
import { addToQueue } from "../queue/add.js";
import type { Session } from "../queue/session.js";

export interface Revision {
  /** The id of the issue's first run. */
  first: string;
  of: RunView;
  feedback: string;
  /** The ids of the review comments that the feedback is made of. */
  comments?: string[];
  /** Gives the commit to start from, kept for the new run. Default: the result of `of`. */
  from?(runId: string): Promise<Placed>;
}

/** No request holds what people answered, so a revision would ask them again. */
function answersOf({ questions }: RunView): string[] {
  return questions.flatMap(({ to, text, answer }) =>
    to === "person" && answer ? `An agent asked ${JSON.stringify(text)}, and this answer still holds: ${answer}` : [],
  );
}

export class Starter {
  constructor(
    private readonly session: Session,
    private readonly options: { host: Host; terms: RequestTerms; base: string },
  ) {}

  async request({ runId, prompt, issue }: { runId: string; prompt: string; issue: Origin["issue"] }): Promise<void> {
    const { host, terms, base } = this.options;
    const revision = await fetchBase(await host.branches(), base);
    await addToQueue(
      planRequest(terms, { ...this.session.store, prompt, runId, revision, origin: { issue, pr: { base } } }),
    );
    this.announce(runId, prompt);
  }

  /** Resolves to the new run's id. */
  async revision({ first, of, feedback, comments, from }: Revision): Promise<string> {
    const { store } = this.session;
    const { solveTerms, ladder, launch, budget } = this.options.terms;
    const { nextId: runId } = await numberedRuns(store.journal, { first, suffix: "r" });
    const earlier = originOf(of).pr;
    const pr = { base: earlier?.base ?? this.options.base, comments: comments ?? earlier?.comments };
    const words = [...answersOf(of), feedback].join("\n\n");
    const options = { ...store, ...solveTerms, ...ladder, feedback: words, runId, budget, launch: { ...launch, pr } };
    await addToQueue(await planRevision(of.runId, options, await from?.(runId)));
    this.announce(runId, feedback);
    return runId;
  }

  private announce(runId: string, words: string): void {
    logLine(`${runId} is queued: ${firstLineOf(words)}`);
    this.session.queue.refresh();
  }
}
