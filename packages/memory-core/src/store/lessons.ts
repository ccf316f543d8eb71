import { z } from "zod";

/** What the metadata of a lesson says. The record's text is the lesson alone. */
export interface Lesson {
  /** The repository paths that it is about. In metadata they are a JSON array. */
  files: string[];
  /** What those files held when it was learned. Only its writer can read this. */
  blobs?: string;
  /** A `failed` lesson is an approach that was tried and failed, and its text includes the reason. */
  outcome: "held" | "failed";
}

function pathsIn(json = "[]"): string[] {
  try {
    return z.array(z.string()).parse(JSON.parse(json));
  } catch {
    return [];
  }
}

/** Undefined unless `metadata.kind` is `lesson`. Files that are no JSON array of texts count as none. */
export function lessonIn({ kind, files, blobs, outcome }: Readonly<Record<string, string>>): Lesson | undefined {
  if (kind !== "lesson") return undefined;
  return {
    files: pathsIn(files),
    ...(blobs !== undefined && { blobs }),
    outcome: outcome === "failed" ? outcome : "held",
  };
}

/** Whether a memory of any kind tells of an approach that failed. */
export const hasFailed = ({ metadata }: { metadata: Readonly<Record<string, string>> }): boolean =>
  metadata.outcome === "failed";
