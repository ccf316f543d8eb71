// What a person is told of a proof. The command prints it, and the page draws it.

import type { Proof, Review } from "@espalier/proof";
import type { StoredOutcome, TestChange } from "../journal/outputs.js";
import { reviewStatus, type Tone } from "./status.js";

/** One sentence on what the outcome's level of proof means. An outcome that release 0.1 stored has no level. */
export function proofMeaning({ proof, restsOn }: Pick<StoredOutcome, "proof" | "restsOn">): string | undefined {
  if (proof?.level === "failed") return "The evidence does not show that the request was met.";
  if (restsOn === "agents_word") return "No check was given, so this result rests on the agents' word.";
  if (!proof) return undefined;
  return {
    demonstrated: "A test fails without the change and passes with it, and the change breaks no test.",
    reviewed: "No test shows the change, but it breaks no test and a review passed it.",
    claimed: "Nothing was changed, and the review agrees that the request needed no change.",
  }[proof.level];
}

export interface TestList {
  list: ListName;
  title: string;
  tone: Tone;
  /** A test that fails on the result has its message, if it is among the first that failed. */
  tests: { name: string; message?: string }[];
}

type ListName = Exclude<keyof Proof, "level" | "commit" | "review" | "reasons" | "notes" | "failures" | "edited">;

const lists: [name: ListName, title: string, tone: Tone][] = [
  ["broken", "Broken by the change", "bad"],
  ["stillFailing", "Still failing, as before the work", "doubtful"],
  ["fixed", "From red to green", "good"],
  ["lost", "Lost: ran before, now skipped or gone", "doubtful"],
  ["skipped", "New or changed, but skipped", "doubtful"],
  ["flaky", "Flaky: both passed and failed on the same files", "doubtful"],
  ["passOnBase", "New or changed, but passing on the old code too", "stopped"],
  ["needNewCode", "New and passing, but unable to run on the old code", "stopped"],
];

/** The proof's lists that hold a test, with the failures first. */
export function testListsOf(proof: Proof): TestList[] {
  const messages = new Map(proof.failures.map(({ name, message }) => [name, message]));
  return lists
    .filter(([list]) => proof[list].length > 0)
    .map(([list, title, tone]) => ({
      list,
      title,
      tone,
      tests: proof[list].map((name) => ({ name, message: messages.get(name) })),
    }));
}

export interface ReviewSummary {
  /** Such as `verdict pass, by terra`. */
  headline: string;
  /** What makes the review count for less, or differ from one that was given in this run. */
  caveats: string[];
  /** Its findings, then the evidence for each criterion that it failed. */
  findings: string[];
}

export function summarizeReview(review: Review): ReviewSummary {
  const { agent, independent, reused, findings, acceptance } = review;
  const unmet = acceptance.filter(({ status }) => status === "failed");
  return {
    headline: `${reviewStatus(review).words}, by ${agent}`,
    caveats: [
      !independent && "The reviewer was not independent: it was a fresh call of a model that also made the change.",
      reused === true && "The review was reused from an earlier run with the same diff.",
    ].filter((caveat) => caveat !== false),
    findings: [...findings, ...unmet.map(({ id, evidence }) => `The criterion "${id}" failed: ${evidence.join("; ")}`)],
  };
}

/** In a run of release 0.1, `approvedBy` names the review node that passed the change. */
export function approvalWords({ approvedBy }: TestChange): string {
  if (approvedBy === undefined) return "not approved";
  if (approvedBy === "caller") return "allowed by you";
  return approvedBy === "review" ? "approved by the review" : `approved by the review ${approvedBy}`;
}
