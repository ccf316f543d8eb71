// Tells the user's own command or webhook that a run has ended, or needs a person.

import type { RunReport } from "@espalier/trellis-runtime";
import { messageOf } from "@espalier/trellis-runtime/internal";
import { endOf, requestOf } from "@espalier/trellis-runtime/projection";
import { runProcess } from "@espalier/workspace";
import { subjectOf } from "./display/queue.js";
import { oneLine, printWarning } from "./display/terminal.js";
import type { Notify } from "./project/config.js";

const timeoutMs = 15_000;

/** A chat shows `text` as it is, and takes these for mentions and links. */
const forChat = (text: string): string => text.replace(/[<@]|\](?=\()/g, "$&\u200b");

function noticeOf(report: RunReport) {
  const { runId, status, spend, pull, branch } = report.run;
  const [standing, request] = [endOf(report), requestOf(report.run)];
  const reason = "why" in standing ? standing.why : undefined;
  const words = `Run ${runId} ${standing.kind === "person" ? "needs you" : status}: ${subjectOf(report.run)}`;
  const text = [forChat(words), reason && forChat(oneLine(reason, 500)), pull?.url].filter(Boolean).join("\n");
  const event = standing.kind === "person" ? "run.needs_person" : "run.ended";
  return { event, runId, status, request, reason, branch, pullRequest: pull?.url, spend, text };
}

async function send(target: Notify, notice: ReturnType<typeof noticeOf>): Promise<void> {
  const [body, signal] = [JSON.stringify(notice), AbortSignal.timeout(timeoutMs)];
  const given =
    typeof target !== "string" ? target : /^https?:\/\/\S+$/.test(target) ? { url: target } : { command: target };
  if ("url" in given) {
    const headers = { "content-type": "application/json", ...given.headers };
    // The address of a webhook is its password, so no message holds it.
    const response = await fetch(given.url, { method: "POST", headers, body, signal, redirect: "manual" }).catch(
      (error: Error) =>
        Promise.reject(new Error(`The webhook was not reached (${Object(error.cause).code ?? error.name}).`)),
    );
    await response.body?.cancel();
    if (!response.ok) throw new Error(`The webhook answered ${response.status}.`);
    return;
  }
  const { event: ESPALIER_EVENT, runId: ESPALIER_RUN_ID, status: ESPALIER_STATUS, text: ESPALIER_TEXT } = notice;
  const env = { ...process.env, ESPALIER_EVENT, ESPALIER_RUN_ID, ESPALIER_STATUS, ESPALIER_TEXT };
  const call = { command: "sh", args: ["-c", given.command], cwd: process.cwd(), env, stdin: `${body}\n`, signal };
  const { exitCode, stderr } = await runProcess(call);
  if (signal.aborted) throw new Error(`The command did not end within ${timeoutMs / 1000} seconds.`);
  if (exitCode !== 0) throw new Error(`The command ended with ${exitCode}. ${oneLine(stderr)}`);
}

/** It never rejects, so a notice that fails fails no run. A person who has stopped a run is not told of that. */
export async function notify(target: Notify | undefined, report: RunReport): Promise<void> {
  if (!target || ["interrupted", "running"].includes(report.run.status)) return;
  await send(target, noticeOf(report)).catch((error: unknown) =>
    printWarning(`The config's notify failed for run ${report.run.runId}. ${messageOf(error)}`),
  );
}
