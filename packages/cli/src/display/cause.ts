import { type Cause, shellLine } from "@espalier/trellis-runtime/projection";
import { bullets, prose } from "./format.js";
import { oneLine } from "./terminal.js";

/** Such as `2027-01-02 07:30:05 UTC`, in the reader's zone. */
export function localTime(ms: number): string {
  const date = new Date(ms);
  const parts = new Intl.DateTimeFormat("en", { timeZoneName: "short" }).formatToParts(date);
  const clock = new Date(ms - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
  return `${clock} ${parts.find(({ type }) => type === "timeZoneName")?.value}`;
}

function timeSentences({ code, resetsAt, stoppedAt }: Cause): string[] {
  return [
    ...(resetsAt
      ? [`${code === "queued" ? "It is tried again" : "The provider says to try again"} at ${localTime(resetsAt)}.`]
      : []),
    ...(stoppedAt ? [`It last worked at ${localTime(stoppedAt)}.`] : []),
  ];
}

/** For a list of runs. The times come before the details, which are the first to be cut. */
export const causeInBrief = (cause: Cause): string =>
  [oneLine(cause.message, 1000), ...timeSentences(cause), ...cause.details].join(" ");

export function causeLines(runId: string, cause: Cause): string[] {
  const { message, details, error, step } = cause;
  const task = error && step && oneLine(shellLine([step.id]), 1000);
  return [
    ...prose(message),
    ...(error?.raw ? [`The reply was: ${oneLine(error.raw, 400)}`] : []),
    ...timeSentences(cause),
    ...bullets(details),
    ...(task ? [`To see that step: espalier inspect ${runId} --task ${task}`] : []),
  ];
}
