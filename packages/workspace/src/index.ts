export { findCheckout } from "./checkout/checkout.js";
export { WorkspaceError, type WorkspaceErrorCode } from "./errors.js";
export { fullDiskNote } from "./files.js";
export { type GitProbe, probeGit } from "./git/command.js";
export { isWithin } from "./paths.js";
export { findProgram } from "./process/find-program.js";
export { LineSplitter } from "./process/output.js";
export { runProcess } from "./process/run-process.js";
export { endTaggedProcesses, tagEnvironment } from "./process/tags.js";
export { pruneStore } from "./prune.js";
export { fetchRemote } from "./remote/remote.js";
export { type PrivatePaths, privatePaths } from "./sandbox/private-paths.js";
export { copyRegistrySettings } from "./sandbox/registry-settings.js";
export { probeSandbox, runConfined } from "./sandbox/run-confined.js";
export { credentialPaths, withoutSecrets } from "./sandbox/secrets.js";
export type {
  Change,
  CommitLabel,
  ConfinedProcessOptions,
  Confinement,
  FileChange,
  Lease,
  MergeResult,
  ProcessOptions,
  ProcessResult,
  PruneOptions,
  PruneResult,
  Range,
  SandboxProbe,
  Sharing,
  Snapshot,
  Workspace,
  WorkspaceOptions,
} from "./types.js";
export { openWorkspace } from "./workspace.js";
export { worktreeEnvironment } from "./worktree/environment.js";
