export interface WorkspaceOptions {
  /** A folder in the user's checkout. Every path that a workspace takes or gives is relative to it, with `/`. */
  cwd: string;
  /** Holds the private repository and the worktrees. Several checkouts and several processes may share it. */
  stateDir: string;
  /**
   * The top of the checkout whose private repository to use, as it was when that repository was made. Give it to reach
   * earlier commits after a rename, or from another checkout of the repository. Default: the top of this checkout.
   */
  origin?: string;
  /** Paths or globs of ignored files or folders to copy into each worktree, such as `.env`. They are never committed. */
  include?: readonly string[];
  /**
   * With `"installed"`, worktrees get only the dependency folders and the `include` paths. Use it where the checkout's other
   * ignored files could give away what a later commit does. Default: `"all"`, which leaves out only secrets.
   */
  ignored?: "all" | "installed";
  /** False when commands will run unconfined, and so cannot be given anything by a mount. Default: true. */
  sandbox?: boolean;
  /** Keeps the environment for a later workspace with the same id, until one is closed with `ended`. */
  runId?: string;
  /** The run's snapshot, if an earlier workspace took it. Worktrees then get its refs, and commits its identity. */
  snapshot?: Snapshot;
  /** For a run whose commits travel through a git remote. Opening the workspace fetches them. */
  shared?: Sharing;
  /** From `findSeal`. It keeps later versions of the project from the worktrees, and so implies `ignored: "installed"`. */
  seal?: Seal;
}

/** What the commands of a worktree see of this machine. All paths are absolute. Outside the worktree it needs Linux. */
export interface Seal {
  /** All that they see besides the system's own folders. Without it they see what any confined command sees. */
  shown?: readonly string[];
  /** What they do not see even there, or among the installed dependencies. */
  hidden: readonly string[];
}

export interface SealOptions extends Pick<WorkspaceOptions, "cwd" | "stateDir" | "include" | "sandbox"> {
  /** Absolute paths to show beside the toolchains. */
  readable?: readonly string[];
  /** Absolute paths to hide beside the project's other checkouts, its installed copies and the caches of its builds. */
  hidden?: readonly string[];
}

export interface Sharing {
  /** The name of a remote of the checkout. */
  remote: string;
  runId: string;
  /**
   * The owner's, or 0 for whoever sends a new run. Each commit that an owner makes is on the remote before the call
   * that made it resolves, and `publish` writes the branch there. All that rejects with `fenced_out` once an owner with
   * a higher epoch has opened the run. Without an epoch, nothing can be sent.
   */
  epoch?: number;
}

export interface Snapshot {
  /** The checkout as it stood, uncommitted and untracked files included. It is HEAD itself when all was committed. */
  commit: string;
  /** The user's commit that it rests on, or null in a repository with no commit. */
  userHead: string | null;
  /**
   * The same without the untracked files: `commit` itself or its parent. Absent when all was committed, and from a
   * snapshot that version 0.1 took.
   */
  tracked?: string;
  /** The untracked files that are not in `commit`, if there are any. */
  leftOut?: LeftOutFile[];
  /**
   * Names the record of the user's branches, remote branches and tags, which git in a worktree shows. The snapshot of a
   * `revision` has none, and its worktrees get only the refs that lead into that commit's past.
   */
  refs?: string;
  /** The LFS files that worktrees get as pointers, since the repository lacks their contents. A folder stands for many. */
  missingLfsFiles?: string[];
  /** The files that a filter encrypts, and that worktrees get encrypted since `include` does not name them. Likewise. */
  encryptedFiles?: string[];
  /** The submodules and nested repositories, if there are any. No change that edits one can be merged. */
  repositories?: string[];
  /** Whose name the run's commits carry, on any machine. Absent if git knew of nobody: they are then Espalier's. */
  identity?: Identity;
}

export interface Person {
  name: string;
  email: string;
}

export interface Identity {
  author: Person;
  committer: Person;
}

export interface LeftOutFile {
  path: string;
  /** It looks like a secret, or it has more than 25 MB. */
  reason: "secret" | "large";
}

/** How the user's uncommitted work bears on a run's branch. */
export interface Uncommitted {
  /** The tracked files whose uncommitted edits are the branch's first commit. */
  edited: string[];
  /** The untracked files that the run's result has and its branch lacks. A folder, with a final `/`, stands for many. */
  untracked: string[];
}

/** One measured file. A rename is a deletion and an addition. */
export interface FileChange {
  /** Starts with `../` for a file above `cwd`. */
  path: string;
  status: "added" | "modified" | "deleted";
  /** Lines. Both are 0 for a binary file. */
  added: number;
  removed: number;
  binary: boolean;
  /** The id of the new content; zeros for a deletion. */
  blob: string;
}

/** Work saved as one commit on `base`. `ref` keeps it alive in the private repository. */
export interface Change {
  base: string;
  commit: string;
  ref: string;
  files: FileChange[];
  /**
   * The submodules and nested repositories that were edited. `files`, `measure` and `patch` show those edits, but the
   * commit's own files lack them, so the change must not be merged.
   */
  nestedRepositories?: string[];
  /**
   * The files that held content from `source`, a secret file of the user's. The commit and `files` lack the edits to
   * them, so the change must not be merged.
   */
  secrets?: { path: string; source: string }[];
}

/** Names a new commit. The commit gets a ref of its own below `refs/espalier/<runId>/`. */
export interface CommitLabel {
  runId: string;
  message: string;
}

/** Tells one attempt at a task from all others. `name` has only letters, digits, `-` and `_`. */
export interface AttemptName {
  runId: string;
  name: string;
}

export interface Attempt extends AttemptName, CommitLabel {
  /** The full id of the commit that the task began from. The leased commit may hold earlier attempts' edits on top of it. */
  base: string;
}

export interface CaptureOptions extends CommitLabel {
  /**
   * For what one of the user's own commands left. Such a change is never sent to a remote, and no later capture takes
   * the dependencies that the command installed for a task's work.
   */
  local?: boolean;
  /**
   * Called with the files that were written and are not saved, if there are any: ignored files, installed packages and
   * included paths. A folder, with a final `/`, stands for many files.
   */
  onLeftOut?(paths: string[]): void;
}

/** The checkout's ignored files, as they were when the workspace first needed them after a run's snapshot. */
export interface RunEnvironment {
  /** The same for as long as those files are. */
  id: string;
  /** Stands for the top of the checkout, and holds the copies. It is only for reading. */
  folder: string;
  /** The untracked and ignored files that no worktree gets. */
  withheld: LeftOutFile[];
}

export interface LeaseOptions {
  /**
   * Promises that only `runConfined` and `runInView` will use the ignored files. Those are then not copied to `root` where
   * overlays work. Default: false.
   */
  confined?: boolean;
}

/** What the commands of a worktree see in a sandbox. */
export interface View {
  /** The top of the worktree. On Linux it is the checkout's path. */
  root: string;
  /** The folder that corresponds to the given `cwd`. */
  dir: string;
  /** The host's folder with the ignored files, if an overlay adds them to the worktree. */
  ignored?: string;
  /** The folders, such as the home folder, in which writes last only until the lease ends. */
  disposable: string[];
  /** Variables that let tools work from what is installed, for a command without the network. */
  offline: Record<string, string>;
}

export interface Lease {
  /** The top of the worktree. */
  root: string;
  /** The folder of the worktree that corresponds to `cwd`. */
  dir: string;
  /** The ignored build outputs that are left out, because the commit has changed what they were built from. */
  stale: string[];
  /** Saves how the files now differ from the leased commit, whatever git commands ran there. Null if they do not. */
  capture(options: CaptureOptions): Promise<Change | null>;
  /**
   * From now on, each capture that is not `local` is one commit on the attempt's base, and `findAttempt` finds it.
   * `findAttempt` also finds what is in the worktree if this process dies.
   */
  assign(attempt: Attempt): Promise<void>;
  /** Returns the worktree to the pool. With `discard` it is never leased again: something may still write there. */
  release(options?: { discard?: boolean }): Promise<void>;
}

export interface Range {
  from: string;
  to: string;
}

export type MergeResult = { commit: string } | { conflicts: string[] };

export interface Workspace {
  /** The caller's folder in the checkout. */
  readonly dir: string;
  /** The top of the user's checkout. */
  readonly root: string;
  /** The private repository. */
  readonly gitDir: string;
  /**
   * Records the checkout in the private repository, or with `revision` that commit of the user's repository instead.
   * It writes nothing in the checkout or its `.git`. Throws `unresolved_conflict` in the middle of a conflicted merge.
   */
  snapshot(options: { runId: string; revision?: string }): Promise<Snapshot>;
  /** A worktree that holds exactly `commit` and the files of the environment. */
  lease(commit: string, options?: LeaseOptions): Promise<Lease>;
  environment(): Promise<RunEnvironment>;
  /** The latest work of an attempt that a lease was assigned to, captured or not. Null if there is none that can be merged. */
  findAttempt(attempt: AttemptName): Promise<Change | null>;
  /** The id of a commit's files. Two commits with the same files have the same one. */
  treeOf(commit: string): Promise<string>;
  /** Those of `others` that are neither the commit itself nor in its history. */
  notIn(commit: string, others: readonly string[]): Promise<string[]>;
  listFiles(commit: string): Promise<string[]>;
  measure(range: Range): Promise<FileChange[]>;
  /**
   * A unified diff, relative to the top of the checkout. `binary` makes it complete enough for `git apply`. With
   * `text` it has the lines of binary files too, and with `maxBytes` it is cut there.
   */
  patch(
    range: Range,
    options?: { binary?: boolean; text?: boolean; paths?: readonly string[]; maxBytes?: number },
  ): Promise<Buffer>;
  /** Three-way merge from the common ancestor; a fast-forward where possible. It uses no worktree. */
  merge(options: { ours: string; theirs: string } & CommitLabel): Promise<MergeResult>;
  /** The change of a range as one commit on another base, by a three-way merge. On its own base it is `range.to` itself. */
  move(range: Range, options: { onto: string } & CommitLabel): Promise<MergeResult>;
  /** One commit with the files of `range.to`, whose only parent is `range.from`. Repeating the call gives the same id. */
  squash(range: Range, label: CommitLabel): Promise<string>;
  /** The text of a file in a commit, or null if there is no such file. */
  readFile(commit: string, path: string): Promise<string | null>;
  /** The texts of those of `paths` that are files in the commit. One of more than `maxBytes` has an empty text. */
  readFiles(commit: string, paths: readonly string[], maxBytes: number): Promise<Map<string, string>>;
  /** Those of `paths` that are a file or a folder in the commit. */
  existing(commit: string, paths: readonly string[]): Promise<string[]>;
  /** A child of `commit` in which each file has the given text, or is as in another commit (absent if absent there). */
  rewrite(
    options: { commit: string; files: Record<string, { text: string } | { asIn: string }> } & CommitLabel,
  ): Promise<string>;
  /** Puts commits on the remote of a shared workspace. A snapshot goes there in no other way. */
  send(commits: readonly string[]): Promise<void>;
  /**
   * Points `espalier/<runId>` in the user's repository at the commit, and returns that name. Safe to repeat. If the
   * snapshot has untracked files, the branch gets a copy of the run's commits that lacks those which the run did not
   * change. `snapshot` defaults to the first that this workspace took for the run.
   */
  publish(options: { runId: string; commit: string; snapshot?: Snapshot }): Promise<string>;
  /** What there is to tell the user about the branch of a run that went from `snapshot` to `commit`. */
  uncommitted(options: { snapshot: Snapshot; commit: string }): Promise<Uncommitted>;
  /**
   * Merges the range into the files of the checkout as they are now. The index, HEAD and stash stay as they are.
   * On a conflict it throws `apply_conflict`, naming the files, and changes nothing. Returns the files it changed.
   */
  apply(range: Range): Promise<FileChange[]>;
  /** True when `apply` would change nothing, and false when it would change a file or meet a conflict. */
  isApplied(range: Range): Promise<boolean>;
  /** Lets go of the commits and the environment of a run that no journal keeps, so that a later prune frees them. */
  forget(runId: string): Promise<void>;
  /** Gives up this process's claim on its worktrees. `ended` says that the run will not need its environment again. */
  close(options?: { ended?: boolean }): Promise<void>;
}

export interface PruneOptions {
  stateDir: string;
  /** A folder in the checkout, or the `origin` of its private repository. Neither has to exist any more. */
  cwd: string;
  /** The runs whose commits may go. Their branches in the user's repository stay. Default: none. */
  dropRuns?: readonly string[];
  /** Reports what would be removed, and changes nothing. */
  dryRun?: boolean;
}

export interface PruneResult {
  worktrees: number;
  /** The disk space of those worktrees and of the objects that nothing leads to. */
  bytes: number;
  /** True when another process was writing for so long that the objects were left for a later prune. */
  busy: boolean;
}

export interface ProcessOptions {
  command: string;
  args?: readonly string[];
  cwd: string;
  /** The whole environment. Default: this process's. */
  env?: Record<string, string | undefined>;
  /** Written to standard input, which is closed at the end of the text or stream. */
  stdin?: string | NodeJS.ReadableStream;
  /** Ends the process and all its descendants: SIGTERM, then SIGKILL after 2 seconds. The promise then resolves. */
  signal?: AbortSignal;
  /** Lets `endTaggedProcesses` find the process and its descendants from another process. */
  tag?: string;
  /** Called with each line of standard output as it arrives. */
  onLine?(line: string): void;
  /** Gives `onLine` the start of a line that is too long, and lets the program go on. */
  cutLongLines?: boolean;
  /** How much of the end of each stream the result keeps. Default: 64 KiB. */
  keepBytes?: number;
  /** Past this much standard output the process is ended, with `output_too_large`. Default: no limit. */
  maxBytes?: number;
}

/** When it exists, neither the process nor any descendant is still running. */
export interface ProcessResult {
  /** Null when a signal ended the process. */
  exitCode: number | null;
  stdout: string;
  stderr: string;
  /** Both streams, in the order of arrival. */
  output: string;
  /** True when the start of standard output was dropped to fit `keepBytes`. */
  truncated: boolean;
}

/** What a sandboxed process may do. It can always write to a private temporary folder. */
export interface Confinement {
  /** The only other folders that it can write to. */
  writable: readonly string[];
  network: boolean;
  /** TCP ports of the host's loopback interface that answer although `network` is false. */
  ports?: readonly number[];
  /** The names of variables that are kept although they look secret. */
  env?: readonly string[];
  /** Shows credentials, secrets in the environment and the checkout. The state of projects and runs stays hidden. */
  credentials?: boolean;
  /** Shows the checkout, and leaves the worktree at its own path, so that a program in the checkout is the user's copy. */
  checkout?: boolean;
  /** It is an agent's own program, so a seal leaves it the files that its command line names. `credentials` implies that. */
  agent?: boolean;
  /** Further files that it cannot read, as absolute paths. */
  hidden?: readonly string[];
}

export interface ConfinedProcessOptions extends ProcessOptions {
  /** With `false` the process runs unconfined. */
  confinement: Confinement | false;
}

export type SandboxProbe = { ok: true; backend: "bubblewrap" | "seatbelt" } | { ok: false; problem: string };
