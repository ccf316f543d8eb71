// Turns labels, answers and reviews into queued runs, and their results into comments. It keeps nothing of its own: the
// journal says what was started, and the markers in the comments say what was told.

import { answerQuestion, type RunView } from "@espalier/trellis-runtime";
import { recordIdle } from "@espalier/trellis-runtime/internal";
import { CommandError } from "../command-error.js";
import { maxWordsLength } from "../commands/solve/start.js";
import { logLine, oneLine } from "../display/terminal.js";
import type { Comment, Pull } from "../forge/forge.js";
import { fit } from "../forge/text.js";
import { fetchBase, type Host } from "../pull/host.js";
import { issueRequest } from "../pull/issue-request.js";
import { numberedRuns } from "../pull/lineage.js";
import { originOf } from "../pull/origin.js";
import type { Session } from "../queue/session.js";
import { type Item, itemOf, standingOf } from "../queue/standing.js";
import { conflictMessage, type Message, markerOf, resultMessage } from "./messages.js";
import { firstRunOf, isOfAnIssue, issueRunId, partsOf } from "./run-ids.js";
import type { Starter } from "./starter.js";
import { feedbackOf, keysIn, repliesTo, revisionRequests, type Thread } from "./threads.js";
import { Visits } from "./visits.js";
import { Withdrawals } from "./withdrawals.js";

export class Watcher {
  readonly visits: Visits;
  private readonly withdrawals: Withdrawals;
  private writers = new Map<string, Promise<boolean>>();
  private issues: { number: number; version: string }[] = [];
  private pulls: Pull[] = [];
  private bases = new Map<string, Promise<string>>();

  constructor(
    private readonly session: Session,
    private readonly options: { host: Host; starter: Starter; label: string; self: string },
  ) {
    this.visits = new Visits(session);
    this.withdrawals = new Withdrawals(session, { forge: options.host.forge, label: options.label });
  }

  /** Asks the host what has changed, and deals with that. False if something could not be dealt with. */
  async poll(): Promise<boolean> {
    const { host, label } = this.options;
    this.writers = new Map();
    this.issues = await host.forge.labelledIssues(label);
    this.pulls = (await host.forge.openPulls()).filter(isOfAnIssue);
    this.bases = new Map();
    const open = new Set([...this.issues, ...this.pulls].map(({ number }) => number));
    this.visits.keepOnly(open);
    await this.withdrawals.cancelUnwanted({ issues: open, pulls: this.pulls });
    return this.visitAll();
  }

  /** Deals with the threads whose runs have changed, without asking for the lists again. */
  async visitAll(): Promise<boolean> {
    // A person may open the pull request that a run was refused, and the issue's version does not show that.
    const inReview = new Set(this.pulls.map((pull) => partsOf(firstRunOf(pull))?.number));
    for (const { number, version } of this.issues)
      await this.visits.visit(number, `${version} ${inReview.has(number)}`, () => this.visitIssue(number));
    for (const pull of this.pulls) {
      // A base that cannot be fetched fails the visit too, and so stops no other pull request.
      const base = await this.baseAt(pull.base).catch(() => "");
      await this.visits.visit(pull.number, `${pull.version} ${base}`, () => this.visitPull(pull));
    }
    return this.visits.isWhole;
  }

  /** The base is fetched once in a poll. That costs none of the API's requests. */
  private baseAt(name: string): Promise<string> {
    const commit = this.bases.get(name) ?? this.options.host.branches().then((branches) => fetchBase(branches, name));
    this.bases.set(name, commit);
    return commit;
  }

  private canWrite(login: string): Promise<boolean> {
    const answer = this.writers.get(login) ?? this.options.host.forge.canWrite(login);
    this.writers.set(login, answer);
    return answer;
  }

  private async byWriters(comments: readonly Comment[]): Promise<Comment[]> {
    const kept: Comment[] = [];
    for (const comment of comments) if (await this.canWrite(comment.author)) kept.push(comment);
    return kept;
  }

  private async threadOf(number: number): Promise<Thread> {
    return { number, comments: await this.options.host.forge.comments(number), self: this.options.self };
  }

  private async tell(thread: Thread, { key, sections }: Message): Promise<void> {
    const { forge } = this.options.host;
    if (!keysIn(thread).includes(key))
      await forge.comment(thread.number, fit([markerOf(key), ...sections], forge.maxBodyLength));
  }

  private async itemOf(runId: string): Promise<Item> {
    return itemOf(await this.session.store.journal.read(runId));
  }

  private async visitIssue(number: number): Promise<string[] | undefined> {
    const { host, label } = this.options;
    const labelling = await host.forge.labelled(number, label);
    if (!labelling) return undefined;
    const [runId, thread] = [issueRunId(number, labelling.id), await this.threadOf(number)];
    const again = `For another try, take the label ${oneLine(label).replace(/[^\p{L}\p{N} :_-]/gu, "")} off and put it on again.`;
    if (await this.session.store.journal.get(runId)) {
      const { reports } = await numberedRuns(this.session.store.journal, { first: runId, suffix: "r" });
      // Until there is a pull request, the revisions are those that answers have started.
      const runs = [runId, ...reports.flatMap(({ run }) => (originOf(run).pr?.comments ? [] : run.runId))];
      return [...runs, ...(await this.follow(thread, { first: runId, latest: runs.at(-1) as string, again }))];
    }
    const isTold = keysIn(thread).some((key) => key.startsWith(`${runId} `));
    if (isTold || this.pulls.some((pull) => firstRunOf(pull) === runId)) return [];
    const earlier = await this.withdrawals.clearEarlier(number, this.pulls);
    if (earlier === "busy") return undefined;
    if (!(await this.canWrite(labelling.by))) {
      logLine(`#${number} is left alone, since ${labelling.by} labelled it and cannot write.`);
      return [];
    }
    const refuse = (why: string): Promise<string[]> =>
      this.tell(thread, { key: `${runId} refused`, sections: [`Espalier has not started on this. ${why}`] }).then(
        () => [],
      );
    if (earlier) return refuse(`Its pull request #${earlier.number} is still open. Review that, or close it. ${again}`);
    if (!labelling.text) return refuse(labelling.doubt);
    const prompt = issueRequest(number, labelling.text);
    if (prompt.length > maxWordsLength) return refuse(`Its text is too long for an agent. Shorten it. ${again}`);
    await this.options.starter.request({ runId, prompt, issue: { number, label } });
    return [runId];
  }

  /** Tells the thread how its latest run stands, and passes an answer on. Gives the id of a run that this starts. */
  private async follow(thread: Thread, runs: { first: string; latest: string; again: string }): Promise<string[]> {
    const { store, queue, account } = this.session;
    const item = await this.itemOf(runs.latest);
    const { run } = item;
    const { runId } = run;
    const standing = standingOf(item);
    if (standing.kind === "waiting" && run.status === "succeeded") {
      // Another process may open its pull request, and nothing would tell of that.
      this.visits.noteEnd(runId);
      const { reports } = await numberedRuns(store.journal, { first: runs.first, suffix: "pr" });
      if (!reports.some((proof) => proof.run.status === "running")) queue.settleSoon(runId);
    }
    const goOn = async (): Promise<string[]> => {
      const isAsRead = (now: RunView): boolean => now.status === run.status && !now.queue?.open;
      if (await recordIdle(store.journal, runId, (now) => isAsRead(now) && { type: "run.queued" }))
        logLine(`${runId} is back in the queue.`);
      queue.refresh();
      return [];
    };
    // An earlier process may have been killed between recording the answer and queueing the run.
    if (run.error?.code === "blocked" && item.hasNewAnswer && !run.queue?.open) return goOn();
    // It met a quota or the end of its share while another command had it, such as `espalier approve`.
    const isLeft =
      !run.queue?.open && ["paused", "failed"].includes(run.status) && !account.entries.get(runId)?.reserved;
    if (standing.kind === "waiting" && isLeft) return goOn();
    const needs = standing.kind === "person" ? standing.needs : undefined;
    const message = resultMessage(item, standing, runs.again);
    if (message) await this.tell(thread, message);
    const replies = message && needs ? await this.byWriters(repliesTo(message.key, thread)) : [];
    if (!needs || replies.length === 0) return [];
    const answer = feedbackOf(replies);
    if (!needs.question) return [await this.options.starter.revision({ first: runs.first, of: run, feedback: answer })];
    await answerQuestion(runId, { question: needs.question, answer }, store);
    return goOn();
  }

  private async visitPull(pull: Pull): Promise<string[] | undefined> {
    const { host, starter, label } = this.options;
    const { journal } = this.session.store;
    const first = firstRunOf(pull);
    if (!(await journal.get(first))) return [];
    const { run: original } = await this.itemOf(first);
    if (originOf(original).issue?.label !== label) return [];
    const [thread, branches] = [await this.threadOf(pull.number), await host.branches(original)];
    const [base, tip] = [await this.baseAt(pull.base), await branches.fetch(pull.branch)];
    if (!tip) throw new CommandError(`The remote has no branch ${pull.branch}.`);
    const together = await branches.add({ base, tip });
    if ("conflicts" in together) await this.tell(thread, conflictMessage(tip, pull.base, together.conflicts));

    const all = (await numberedRuns(journal, { first, suffix: "r" })).reports.map(({ run }) => run);
    const revisions = all.filter((run) => originOf(run).pr?.comments);
    const runs = revisions.map(({ runId }) => runId);
    const latest = runs.at(-1);
    if (latest) {
      const again = "Another review comment starts another try, with these comments too.";
      const started = await this.follow(thread, { first, latest, again });
      if (started.length > 0 || standingOf(await this.itemOf(latest)).kind === "waiting") return [...runs, ...started];
    }
    const of = [original, ...all].findLast((run) => run.pull);
    if (!of) return undefined;
    if ("conflicts" in together) return runs;
    const idsIn = (those: readonly RunView[]): Set<string> =>
      new Set(those.flatMap((run) => originOf(run).pr?.comments ?? []));
    const [tried, met] = [idsIn(revisions), idsIn(revisions.filter((run) => run.pull))];
    const asked = revisionRequests(thread, await host.forge.reviewComments(pull.number)).filter(
      ({ id }) => !met.has(id),
    );
    const comments = await this.byWriters(asked);
    if (comments.every(({ id }) => tried.has(id))) return runs;
    const from = (runId: string) =>
      branches.commit({ tree: together.tree, parents: [base] }, { base, runId, message: pull.title });
    const feedback = feedbackOf(comments);
    return [...runs, await starter.revision({ first, of, feedback, comments: comments.map(({ id }) => id), from })];
  }
}
