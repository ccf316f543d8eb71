// Cancels the runs whose work nobody wants any more.

import { cancelRun } from "@espalier/trellis-runtime";
import { logLine } from "../display/terminal.js";
import type { Forge, Pull } from "../forge/forge.js";
import { originOf, pullBranchOf } from "../pull/origin.js";
import { runsInQueue } from "../queue/members.js";
import type { Session } from "../queue/session.js";
import { itemOf } from "../queue/standing.js";
import { firstRunOf, partsOf } from "./run-ids.js";

export class Withdrawals {
  constructor(
    private readonly session: Session,
    private readonly options: { forge: Forge; label: string },
  ) {}

  /** Those whose pull request was closed or merged, and those without one whose issue was closed or lost the label. */
  async cancelUnwanted({ issues, pulls }: { issues: ReadonlySet<number>; pulls: readonly Pull[] }): Promise<void> {
    const { forge, label } = this.options;
    const inReview = new Set(pulls.map(firstRunOf));
    for (const { runId, first, number } of await this.queued()) {
      if (inReview.has(first) || (runId === first && issues.has(number)) || !(await this.isOurs(first))) continue;
      const pull = runId === first ? undefined : await forge.findPull(pullBranchOf(first));
      if (pull && pull.state !== "open") await this.cancel(runId, `its pull request was ${pull.state}`);
      if (pull || issues.has(number)) continue;
      const isWanted = async (): Promise<boolean> =>
        (await forge.issue(number)).open && (await forge.labelled(number, label)) !== undefined;
      if (await isWanted().catch((error) => ![404, 410].includes(error.status))) continue;
      await this.cancel(runId, `issue ${number} was closed or lost its label`);
    }
  }

  /**
   * For an issue that was labelled anew, which can happen between two looks. Cancels the work of earlier labellings,
   * and gives their open pull request, or `busy` until it is certain that none will come.
   */
  async clearEarlier(number: number, known: readonly Pull[]): Promise<Pull | "busy" | undefined> {
    const isOfIssue = (runId: string): boolean => partsOf(runId)?.number === number;
    // Work moves from the account to the queue and to the host, so in this order none is missed.
    const entries = [...this.session.account.entries].filter(([runId]) => isOfIssue(runId));
    const queued = (await this.queued()).filter((run) => run.number === number);
    const pulls = entries.length + queued.length > 0 ? await this.options.forge.openPulls() : known;
    const pull = pulls.find((one) => isOfIssue(firstRunOf(one)));
    if (pull) return pull;
    for (const { runId, first } of queued)
      if (await this.isOurs(first)) await this.cancel(runId, `issue ${number} was labelled anew`);
    return queued.length > 0 || entries.some(([, { reserved, unsettled }]) => reserved || unsettled)
      ? "busy"
      : undefined;
  }

  private async queued(): Promise<{ runId: string; first: string; number: number }[]> {
    return (await runsInQueue(this.session.store)).flatMap(({ runId }) => {
      const parts = partsOf(runId);
      return parts ? { runId, ...parts } : [];
    });
  }

  private async isOurs(first: string): Promise<boolean> {
    const { journal } = this.session.store;
    if (!(await journal.get(first))) return false;
    return originOf(itemOf(await journal.read(first)).run).issue?.label === this.options.label;
  }

  private async cancel(runId: string, why: string): Promise<void> {
    if ((await cancelRun(runId, this.session.store)) === "cancelled") logLine(`${runId} is cancelled, since ${why}.`);
  }
}
