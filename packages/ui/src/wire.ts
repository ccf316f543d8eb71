// What the server sends to the page.

import type { ListedRun } from "@espalier/evals/internal";
import type { RunSummary } from "@espalier/trellis-runtime";
import type { Actions, ProjectSettings } from "./options.js";

/** One control of the launcher. `json` stands for any value that no simpler control can hold. */
export interface InputField {
  name: string;
  kind: "text" | "integer" | "number" | "boolean" | "choice" | "json";
  required: boolean;
  description?: string;
  choices?: string[];
  min?: number;
  max?: number;
  default?: unknown;
}

export interface LaunchForm {
  /** Absent when the input is not an object of known fields, and so is given as JSON. */
  fields?: InputField[];
  concurrency: { default: number; max?: number };
}

export interface Setup {
  /** It is `solve` for a server that was given no workflow. */
  workflow: { name: string; description?: string; view?: "trellis" };
  /** Absent for such a server. */
  form?: LaunchForm;
  project: ProjectSettings;
  /** The actions that the server was given. The page offers no others. */
  offers: (keyof Actions)[];
}

/** What the events cannot tell. It is sent when the stream has caught up, and whenever it changes. */
export interface Standing extends Pick<RunSummary, "status" | "queued" | "worker"> {
  /** The ids of the run's memories that no store has taken yet. */
  undelivered: string[];
}

/** Of a trial whose run succeeded. It has no `doubt` if its experiment counts it as a success too. */
export type TrialStanding = Pick<ListedRun, "doubt">;

export interface Patch {
  text: string;
  /** Whole files were left off the end. */
  shortened: boolean;
}
