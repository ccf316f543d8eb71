// Reads what failing checks say. The patterns are the words of Node, Python, Go, Rust, Java, curl and their package managers.

import type { CheckResult, LoadFailure, TestResult } from "@espalier/proof";

/** One thing that went wrong: a test, a file of tests, or a whole check. */
export interface Symptom {
  message: string;
  /** The test's own file, and its text. They tell what the message leaves out. */
  file?: string;
  source?: string;
  /** All that the check printed, which includes the warnings of tests that passed. */
  output?: string;
}

export const NO_RESOLVER =
  /EAI_AGAIN|temporary failure in name resolution|ENETUNREACH|network is unreachable|network (connectivity is|was) disabled|lookup \S+ on \S+:53\b/i;
export const UNKNOWN_HOST =
  /ENOTFOUND|UnknownHostException|unknown host|(could not|couldn't|failed to) resolve (host|proxy)|name or service not known|nodename nor servname|no such host/i;
export const REFUSED =
  /ECONNREFUSED|connection ?refused|(connect call failed|(failed to|couldn't|can't|could not) connect to)|connect(:| EPERM)/i;
export const NO_FILE =
  /ENOENT|no ?such ?file|not ?found|no \S* ?\S* ?file found|cannot find|could(n't| not) (find|read|open|load)|does(n't| not) exist|is missing|cannot open|unable to (read|open)/i;
export const READ_ONLY = /EROFS|read-?only ?file ?system/i;
export const NOT_PERMITTED = /EPERM|operation not permitted/i;
export const NO_VALUE =
  /KeyError|NotPresent|undefined|unset|unbound|missing|required|not (set|defined|found|present|provided|configured)|(must|should|needs to) (be|set|provide)|please (set|provide|define)|is (empty|null|None)|failed to replace|could not resolve placeholder|\bset the\b/i;
/** These say that a variable is absent, but not which. */
export const NO_VARIABLE = /\bNotPresent\b|environment variable not found|getenv\(String\)" is null/;
/** A client may say only this much, and leave the cause to the log. */
const VAGUE = /^\s*$|fetch failed|AggregateError|connect|socket|time(d )?out|max retries|test failed/i;
/** A program that says this has gone on without the thing. */
const HARMLESS = /\b(warn(ing)?|skipping|optional|ignoring|fall(ing)? ?back|using (the )?defaults?|continuing)\b/i;

const LOCAL_PORT =
  /(?:(?:localhost|127\.0\.0\.1|0\.0\.0\.0|::1)[\]"')]*[:,] ?|(?<![a-z])port["']?[ :=(]+["']?)(\d{2,5})(?!\.?\d)/gi;
const HOST =
  /(?:https?:\/\/(?:[^\s/@]+@)?|getaddrinfo E[A-Z_]+ |lookup (?=\S+(?: on|:))|resolve '|resolve (?:host|proxy): |UnknownHostException: |Unknown host )([a-z][a-z\d.-]*[a-z\d])/gi;

const distinct = <Value>(values: Iterable<Value>): Value[] => [...new Set(values)];
const found = (text: string, pattern: RegExp): string[] =>
  distinct(Array.from(text.matchAll(pattern), ([whole, part]) => part ?? whole));

/** The ports of this machine that a text names. */
export const portsIn = (text: string): number[] => found(text, LOCAL_PORT).map(Number);
export const hostsIn = (text: string): string[] => found(text, HOST).filter((host) => host !== "localhost");
/** The words of a text that may be paths. */
export const pathsIn = (text: string): string[] =>
  found(text.replace(/\b(unix|file):\/\//g, " "), /[\p{L}\p{N}_./@+~-]+/gu).map((word) =>
    word.replace(/(?<=\w)\.$/, ""),
  );

/** The lines of `text` that match, but for those of a program that went on regardless. */
export function linesWith(text: string, ...patterns: RegExp[]): string[] {
  const lines = text.split("\n").map((line) => line.slice(0, 2000).trim());
  return lines.filter((line) => patterns.some((pattern) => pattern.test(line)) && !HARMLESS.test(line));
}

/** The text in which to look for a failed connection. */
export const connectionLog = ({ message, output = "" }: Symptom): string =>
  VAGUE.test(message) && linesWith(message, REFUSED, NO_RESOLVER, UNKNOWN_HOST).length === 0 ? output : message;

export const symptomOf = ({ message = "", file }: TestResult | LoadFailure, { output }: CheckResult): Symptom => ({
  message,
  file,
  output,
});

/** Where the runner says why each test failed, the rest of its output is no symptom. */
export function symptomsOf(result: CheckResult): Symptom[] {
  const { passed, output, report } = result;
  if (passed) return [];
  const failures = [...(report?.notLoaded ?? []), ...(report?.tests.filter(({ status }) => status === "failed") ?? [])];
  const whole = failures.length === 0 || !report?.complete ? [{ message: output }] : [];
  return [...failures.map((failure) => symptomOf(failure, result)), ...whole];
}
