import type { Check, DetectedCheck, Policy } from "@espalier/proof";
import { z } from "zod";
import { textSchema } from "../schemas.js";

/** How a change is proven. `<Trellis>`, `<Prove>` and the project's config all take these. */
export interface ProofOptions {
  /**
   * Shell commands that must pass on the result. They run in order, in one worktree. For a test runner that is not
   * known, give `{ run, report }`, where `report` is a glob of the JUnit XML files that `run` writes.
   */
  checks?: readonly Check[];
  /** Lets a check keep the failing tests that it had before the work, if the review agrees that they lie outside the request. */
  allowFailing?: boolean;
  /** Approves changes to existing tests, and to the scripts and settings of checks, without a review. */
  allowTestChanges?: boolean;
  /** With `false` no review is called, and only a change that a test demonstrates succeeds. Default: true. */
  review?: boolean;
  /** Only a change that a test demonstrates succeeds, even if the review passes another. */
  require?: "demonstrated";
  /** Globs that correct the guess at which files are test code. One that starts with `!` names files that are not. */
  tests?: readonly string[];
}

const detected = z.enum(["test", "lint", "types"]).optional();
const checkSchema = z.union(
  [textSchema, z.strictObject({ run: textSchema, report: textSchema.optional(), detected })],
  {
    error: "expected a shell command, or { run, report }",
  },
);

export const checksSchema = z.array(checkSchema).max(20);

/** No option has a default here, so one that was not given stays out of the fingerprint of a run. */
export const proofOptionsShape = {
  checks: checksSchema.optional(),
  allowFailing: z.boolean().optional(),
  allowTestChanges: z.boolean().optional(),
  review: z.boolean().optional(),
  require: z.literal("demonstrated").optional(),
  tests: z.array(textSchema).max(100).optional(),
};

export type Terms = ProofOptions & Policy & { checks: readonly Check[] };

export const commandOf = (check: Check): string => (typeof check === "string" ? check : check.run);

export const detectedAs = (check: Check | undefined): DetectedCheck["kind"] | undefined =>
  typeof check === "object" ? check.detected : undefined;

/** A detected lint or type check gates nothing if it fails before the work, whatever the cause. */
export const isOptional = (check: Check | undefined): boolean => (detectedAs(check) ?? "test") !== "test";

/** Each command once, as it was first given. */
export function distinctChecks(checks: readonly Check[]): Check[] {
  const commands = checks.map(commandOf);
  return checks.filter((check, index) => commands.indexOf(commandOf(check)) === index);
}

export function termsOf({ checks = [], allowFailing, allowTestChanges, review, require, tests }: ProofOptions): Terms {
  return { checks, allowFailing, allowTestChanges, review, require, tests };
}

export const isReviewed = ({ checks = [], review }: ProofOptions): boolean => checks.length > 0 && review !== false;
