export { findPublished } from "./checkout/branch-reader.js";
export { findCheckout } from "./checkout/checkout.js";
export { compareHead, type HeadPosition } from "./checkout/head.js";
export { includedPaths, requireIncluded } from "./checkout/include.js";
export { isDotenv } from "./checkout/left-out.js";
export { checkoutsOf, createdAt, identify, type Repository, repositoryAt } from "./checkout/repository.js";
export { type RunWork, removeBranch, removeSavedWork } from "./discard.js";
export { WorkspaceError, type WorkspaceErrorCode } from "./errors.js";
export { fullDiskNote, textOf, writeDurably } from "./files.js";
export { type GitProbe, probeGit } from "./git/command.js";
export { isWithin, outermost } from "./paths.js";
export { afterAwake, awakeMs, withAwakeTimeout } from "./process/awake.js";
export { findProgram } from "./process/find-program.js";
export { LineSplitter } from "./process/output.js";
export { runProcess } from "./process/run-process.js";
export { endTaggedProcesses, tagEnvironment } from "./process/tags.js";
export { pruneStore } from "./prune.js";
export { findCheckoutUses } from "./relocation/checkout-uses.js";
export { worktreeEnvironment, worktreeScript } from "./relocation/variables.js";
export { type Clone, type CloneReader, readClone, type SentRun } from "./remote/clone.js";
export { type Addition, PullBranches, remoteUrlOf } from "./remote/pull-branches.js";
export { fetchRemote } from "./remote/remote.js";
export { pruneRemote, type RemotePruned, removeFromRemote, type SucceededRun } from "./remote/remove.js";
export { hostServicePaths } from "./sandbox/policy.js";
export { hostPorts, listeningPorts, type PortRelay, relayPorts } from "./sandbox/ports.js";
export { type PrivatePaths, privatePaths, showsPrivatePaths } from "./sandbox/private-paths.js";
export { probeSandbox } from "./sandbox/probe.js";
export { copyRegistrySettings } from "./sandbox/registry-settings.js";
export { runConfined, runInView, withWritableFolders } from "./sandbox/run-confined.js";
export { makeScratch, scratchRoot } from "./sandbox/scratch.js";
export { credentialPaths, hasSecretName, withheldNames, withoutSecrets } from "./sandbox/secrets.js";
export { stateRoot } from "./sandbox/state-folders.js";
export { hasMounts, viewOf } from "./sandbox/view.js";
export { findSeal } from "./seal/find.js";
export { secretValuesOfProject } from "./secrets/project.js";
export { secretValuesIn, secretValuesOf } from "./secrets/values.js";
export { type Conflict, findConflicts } from "./store/conflicts.js";
export { findOrigin, fitsRepository, type SavedWork, wasPublishedIn } from "./store/origin.js";
export { type ChangeReader, readChanges } from "./store/reader.js";
export type {
  Attempt,
  AttemptName,
  CaptureOptions,
  Change,
  CommitLabel,
  ConfinedProcessOptions,
  Confinement,
  FileChange,
  Identity,
  Lease,
  LeaseOptions,
  LeftOutFile,
  MergeResult,
  ProcessOptions,
  ProcessResult,
  PruneOptions,
  PruneResult,
  Range,
  RunEnvironment,
  SandboxProbe,
  Seal,
  SealOptions,
  Sharing,
  Snapshot,
  Uncommitted,
  View,
  Workspace,
  WorkspaceOptions,
} from "./types.js";
export { openWorkspace } from "./workspace.js";
