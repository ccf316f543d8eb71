import type { MemoryStore } from "@espalier/memory-core";
import type { Budget, Journal, Workflow } from "@espalier/trellis-runtime";
import type { DeliveryActions } from "./routes/delivery.js";
import type { LaunchActions } from "./routes/launching.js";
import type { SteeringActions } from "./routes/steering.js";

/** A request that cannot be met. The page shows the message, which names the cause and the fix. */
export class Refusal extends Error {
  override readonly name = "Refusal";

  constructor(
    message: string,
    readonly status: 400 | 404 | 409 = 409,
  ) {
    super(message);
  }
}

/**
 * What the server cannot do from a journal alone. Requests arrive validated. Those that start or resume a run resolve
 * once the journal shows the run under way, and do not wait for its end. Each rejects with a `Refusal` to say why not.
 */
export interface Actions extends LaunchActions, SteeringActions, DeliveryActions {}

export interface MemoryAccess {
  /** The bank that the page opens first, and the tags that its recall holds. */
  policy?: { bank: string; tags: readonly string[] };
  /** The same as it is now. If given, it is asked on each request, in place of `policy`. */
  readPolicy?(): Promise<MemoryAccess["policy"]>;
  /** Lends the store for one request. */
  withStore<Result>(use: (store: MemoryStore) => Promise<Result>): Promise<Result>;
}

/** What the project has decided for every launch. The page shows it and cannot change it. */
export interface ProjectSettings {
  name: string;
  checks?: readonly string[];
  /** The agent ids of each role. Absent when they are detected at launch. */
  agents?: Record<string, string[]>;
  criticalWork?: boolean;
  approvePlans?: boolean;
  budget?: Budget;
  /** What a request may spend if neither `budget` nor its launch gives a limit. */
  ceiling?: Budget;
  /** The `checks` were found in the project's files, since the config names none. */
  checksFound?: boolean;
}

export interface UiOptions {
  /** The workflow that the launcher starts. Its `view` decides which parts the page shows. Without one, it starts Solves. */
  workflow?: Pick<Workflow, "name" | "description" | "input" | "view">;
  project: ProjectSettings;
  /** The workflow and the project as they are now. It is asked when the launcher is shown, and before each launch. */
  reload?(): Promise<Pick<UiOptions, "workflow" | "project">>;
  /** The caller closes it, after the server. */
  journal: Journal;
  stateDir: string;
  actions: Actions;
  /** Makes the page offer no Apply, for a server whose `apply` always refuses. */
  hideApply?: boolean;
  memory: MemoryAccess;
  /** The address to listen on. Default: 127.0.0.1. Whatever it is, a browser must ask for 127.0.0.1 or localhost. */
  host?: string;
  /** Default: any free one. */
  port?: number;
  /** At least 32 of `A-Za-z0-9_-`. Default: a random one. Give the same again to let open tabs reconnect. */
  token?: string;
}
