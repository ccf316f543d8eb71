// Takes a run's change to its pull request. Each step can be repeated, so a delivery that was cut short is finished by
// the next.

import { listPaths } from "@espalier/trellis-ir";
import type { RunReport, RunView } from "@espalier/trellis-runtime";
import { spendOf } from "@espalier/trellis-runtime";
import { isCiFile, type Placed, type PullRequest, recordIdle, requireKept } from "@espalier/trellis-runtime/internal";
import { isDecided, resultRange, treeOf } from "@espalier/trellis-runtime/projection";
import type { Addition, PullBranches } from "@espalier/workspace";
import { CommandError } from "../command-error.js";
import type { Pull } from "../forge/forge.js";
import type { Store } from "../project/journals.js";
import { isProven, outcomeOf, pullBody } from "./body.js";
import { messageFor, safeMessage } from "./commit-message.js";
import { fetchBase, type Host } from "./host.js";
import { lineageOf, numberedRuns, pushedRange } from "./lineage.js";
import { type Origin, originOf, pullBranchOf } from "./origin.js";

export interface DeliveryOptions {
  /** The branch that a new pull request is for. Default: the one that the run was given, or the repository's default. */
  base?: string;
  draft?: boolean;
  allowCiChanges?: boolean;
  /** Takes a proof on an earlier commit of the base. A busy base would otherwise outrun every proof. */
  keepProof?: boolean;
}

/** A commit that must be proven, as this new run, before the delivery can go on. */
export interface ProofNeeded {
  of: RunView;
  runId: string;
  placed: Placed;
  pr: Origin["pr"];
}

/** `proving` is a run in the queue whose end the delivery waits for. */
export type Step = { delivered: PullRequest } | { prove: ProofNeeded } | { proving: RunView };

/** Nothing was pushed, and trying again would change nothing. The message may be shown in public. */
export class PullRefusal extends CommandError {
  constructor(message: string) {
    super(message, 1);
  }
}

interface Delivery extends DeliveryOptions {
  store: Store;
  host: Host;
  branches: PullBranches;
  lineage: [RunReport, ...RunReport[]];
  first: RunView;
  /** The runs that have proven commits for this pull request, and the id of the next. */
  proofs: { reports: RunReport[]; nextId: string };
  branch: string;
  base: string;
  pull: Pull | undefined;
}

export const howToWait = ({ queued, queue }: RunView): string =>
  queued && queue?.open ? 'It waits in the queue, for "espalier queue run".' : "Wait for it, or cancel it.";

function requireDeliverable(report: RunReport, draft: boolean | undefined): void {
  const { run } = report;
  const { runId, status } = run;
  requireKept(run);
  if (status === "running") throw new PullRefusal(`Run ${runId} has not ended. ${howToWait(run)}`);
  if (!resultRange(run) || run.files?.length === 0)
    throw new PullRefusal(`Run ${runId} changed no file, so there is nothing for a pull request.`);
  if (status !== "succeeded" && !draft)
    throw new PullRefusal(
      `Run ${runId} did not succeed, so its change is not proven. To open a draft all the same: espalier pr ${runId} --draft`,
    );
  if (!isProven(report) && !draft)
    throw new PullRefusal(
      `Run ${runId} has no proof of its change. Prove it with "espalier recheck ${runId} --check COMMAND", and give that run to pr. To open a draft all the same: espalier pr ${runId} --draft`,
    );
}

async function look(store: Store, host: Host, runId: string, options: DeliveryOptions): Promise<Delivery> {
  const lineage = await lineageOf(store.journal, runId);
  const [{ run }, { run: first }] = [lineage[0], lineage.at(-1) as RunReport];
  requireDeliverable(lineage[0], options.draft);
  const branch = pullBranchOf(first.runId);
  const pull = await host.forge.findPull(branch);
  if (pull && pull.state !== "open")
    throw new PullRefusal(
      `The pull request of run ${runId} was ${pull.state}: ${pull.url}. ${pull.state === "closed" ? "Reopen it, or start" : "Start"} a new run.`,
    );
  if (pull && options.base !== undefined && options.base !== pull.base)
    throw new PullRefusal(`${pull.url} is for the branch ${pull.base}. Change its base there, or leave --base out.`);
  const given = lineage.map((one) => originOf(one.run).pr?.base).find(Boolean);
  const base = pull?.base ?? options.base ?? given ?? (await host.forge.defaultBranch());
  const proofs = await numberedRuns(store.journal, { first: first.runId, suffix: "pr" });
  return { ...options, store, host, branches: await host.branches(run), lineage, first, proofs, branch, base, pull };
}

/** Opens or updates the pull request for a commit that is on its branch. */
async function publish(
  delivery: Delivery,
  { commit, proof, pushed }: { commit: string; proof: RunReport; pushed: boolean },
): Promise<Step> {
  const { store, host, lineage, first, proofs, branch, base, pull: before } = delivery;
  const { forge } = host;
  const [change] = lineage;
  const proven = isProven(proof) && proof.run.head === commit;
  const runs = [...new Map([...lineage, ...proofs.reports].map((one) => [one.run.runId, one])).values()];
  const { issue } = originOf(first);
  const spend = spendOf(runs.flatMap(({ tasks }) => tasks));
  const facts = { change, proof, proven, commit, issue: issue?.number, spend, watched: issue?.label !== undefined };
  // A pull request that a person has made a draft stays one.
  const draft = Boolean(delivery.draft || !proven || (before?.draft && !runs.some(({ run }) => run.pull?.draft)));
  const [subject = ""] = (await delivery.branches.read(commit)).message.split("\n", 1);
  const text = { title: before?.title ?? subject, body: pullBody(facts, forge.maxBodyLength), draft };
  const { number, url } = await (before ? forge.updatePull(before, text) : forge.createPull({ ...text, branch, base }));
  const description = proven ? `Proof: ${outcomeOf(proof)?.proof?.level}` : "This commit is not proven";
  await forge.setStatus(commit, { state: proven ? "success" : "failure", description, url });
  return record(store, [proof.run, change.run], { number, url, branch, commit, draft, pushed });
}

async function record({ journal }: Store, runs: readonly RunView[], pull: PullRequest): Promise<Step> {
  // A run's record says whether its change was ever pushed, however often the delivery is repeated.
  for (const runId of new Set(runs.map((run) => run.runId)))
    await recordIdle(journal, runId, (run) => ({
      type: "pull.updated",
      pull: { ...pull, pushed: pull.pushed || run.pull?.pushed === true },
    }));
  return { delivered: pull };
}

function requireUsableProof({ lineage, base, draft }: Delivery, proof: RunReport): void {
  const { runId, status } = proof.run;
  if (status === "succeeded" || proof === lineage[0]) return;
  if (!isDecided(proof.run, treeOf(proof)))
    throw new PullRefusal(`The proof of the change on ${base} has not finished. Go on with: espalier resume ${runId}`);
  if (draft) return;
  throw new PullRefusal(
    `The proof does not hold on ${base} as it is now, so nothing was pushed. "espalier inspect ${runId}" says why. Go on with "espalier revise ${runId}" or "espalier recheck ${runId}", or open a draft: espalier pr ${lineage[0].run.runId} --draft`,
  );
}

/** What the branch becomes. It refuses a change that conflicts, or that a person must read first. */
async function additionTo(delivery: Delivery, tips: { base: string; tip?: string }): Promise<Addition> {
  const { branches, lineage, base, branch } = delivery;
  const { run } = lineage[0];
  const pushed = tips.tip ? pushedRange(lineage.map((one) => one.run)) : undefined;
  const addition = await branches.add({ ...tips, change: resultRange(run), pushed });
  if ("conflicts" in addition) {
    const [other, fix] =
      addition.with === "base" && !tips.tip
        ? [base, `It may rest on work that ${base} lacks. Push that work, or run the request again with --pr.`]
        : [`${base} or with the commits on ${branch}`, "Resolve that on the branch."];
    throw new PullRefusal(
      `The change of run ${run.runId} conflicts with ${other} in ${listPaths(addition.conflicts)}, so nothing was pushed. ${fix}`,
    );
  }
  if (!tips.tip && addition.files.length === 0)
    throw new PullRefusal(`${base} already holds the change of run ${run.runId}, so it needs no pull request.`);
  const ciFiles = addition.files.filter(isCiFile);
  if (ciFiles.length > 0 && !delivery.allowCiChanges)
    throw new PullRefusal(
      `The change edits ${listPaths(ciFiles)}, which CI would run with the project's secrets, so nothing was pushed. Read it with "espalier diff ${run.runId}". To push it: espalier pr ${run.runId} --allow-ci-changes`,
    );
  return addition;
}

/** The latest of these runs whose result is the very commit that the branch needs. */
async function findProof(delivery: Delivery, candidates: readonly RunReport[], wanted: Addition & { base: string }) {
  for (const report of candidates.toReversed()) {
    const { snapshot, head, input, workflow } = report.run;
    const commit = (workflow === "recheck" && (input as { commit: string }).commit) || head;
    if (!commit || snapshot?.commit !== wanted.base || report.run.discarded) continue;
    const { tree, parents, message } = await delivery.branches.read(commit);
    const isSame = tree === wanted.tree && parents.join() === wanted.parents.join();
    if (isSame && safeMessage(message, delivery) === message) return { report, commit };
  }
  return undefined;
}

/** Undefined if the branch moved meanwhile. */
async function advance(delivery: Delivery): Promise<Step | undefined> {
  const { branches, lineage, proofs, branch, pull, store } = delivery;
  const [change] = lineage;
  const { run } = change;
  const own = proofs.reports.filter((proof) => originOf(proof.run).pr?.proofOf === run.runId);
  const waiting = own.find((proof) => proof.run.status === "running");
  if (waiting) return { proving: waiting.run };
  const [latest, tip] = [await fetchBase(branches, delivery.base), await branches.fetch(branch)];
  const onBranch = tip && [change, ...own].findLast((one) => one.run.head === tip || one.run.pull?.commit === tip);
  if (onBranch && (!pull || run.pull?.commit !== tip))
    return publish(delivery, { commit: tip, proof: onBranch, pushed: true });

  const earlier = delivery.keepProof ? own.at(-1)?.run.snapshot?.commit : undefined;
  const base = earlier && (await branches.contains(latest, earlier)) ? earlier : latest;
  const addition = await additionTo(delivery, { base, tip });
  if (tip && pull && addition.files.length === 0 && addition.parents.length === 1) {
    if (onBranch && onBranch.run.head === tip)
      return publish(delivery, { commit: tip, proof: onBranch, pushed: false });
    const { number, url, draft } = pull;
    const unchanged = { number, url, branch, commit: tip, draft, pushed: false };
    return run.pull ? { delivered: unchanged } : record(store, [run], unchanged);
  }

  const found = await findProof(delivery, [change, ...own], { ...addition, base });
  const make = (runId: string): Promise<Placed> =>
    branches.commit(addition, { base, runId, message: messageFor(delivery, addition) });
  if (!found && isProven(change)) {
    const runId = proofs.nextId;
    return { prove: { of: run, runId, placed: await make(runId), pr: { base: delivery.base, proofOf: run.runId } } };
  }
  const { report: proof, commit } = found ?? { report: change, ...(await make(run.runId)) };
  requireUsableProof(delivery, proof);
  if (await branches.push({ commit, branch, base })) return publish(delivery, { commit, proof, pushed: true });
  return undefined;
}

const mostRaces = 3;

/** Goes as far as it can without a new proof. A refusal is recorded on the run, and thrown. */
export async function deliver(store: Store, host: Host, runId: string, options: DeliveryOptions): Promise<Step> {
  try {
    for (let races = 0; races < mostRaces; races++) {
      const step = await advance(await look(store, host, runId, options));
      if (step) return step;
    }
    throw new PullRefusal(`Somebody keeps pushing to the branch. Try again later: espalier pr ${runId}`);
  } catch (error) {
    if (error instanceof PullRefusal) await recordRefusal(store, runId, error.message);
    throw error;
  }
}

export async function recordRefusal({ journal }: Store, runId: string, message: string): Promise<void> {
  if ((await journal.get(runId))?.status !== "succeeded") return;
  await recordIdle(journal, runId, ({ pull }) => !pull && { type: "pull.refused", message });
}
