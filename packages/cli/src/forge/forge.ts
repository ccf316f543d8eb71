import { CommandError } from "../command-error.js";

/** The branches that Espalier pushes start with this. */
export const BRANCH_PREFIX = "espalier/";

/**
 * One repository on GitHub or Gitea. Times are milliseconds since 1970 by the host's clock, in whole seconds.
 *
 * Every method waits out a rate limit, and fails with a `ForgeError`, or with the reason of the abort signal. All but
 * `comment` are safe to repeat, and are tried a few times when the host is unavailable.
 */
export interface Forge {
  kind: "github" | "gitea";
  /** `owner/name`. */
  repository: string;
  /** The longest comment or pull request body, in characters. */
  maxBodyLength: number;
  /** The login that our comments carry. An app's ends in `[bot]`, here and wherever a login is given. */
  self(): Promise<string>;
  defaultBranch(): Promise<string>;
  /** Asks the host each time. It throws, with the fix, where the token is not allowed to find out. */
  canWrite(login: string): Promise<boolean>;
  /** Throws, with the fix, unless the repository has the label. */
  requireLabel(label: string): Promise<void>;
  /**
   * The open issues with the label, oldest first, without pull requests. `version` changes whenever the issue, its
   * labels or its comments change. It also changes on every call for up to two seconds after a change, because the
   * host's times cannot tell two changes in one second apart.
   */
  labelledIssues(label: string): Promise<{ number: number; version: string }[]>;
  /** The issue as it stands now. It refuses the number of a pull request. */
  issue(number: number): Promise<Issue>;
  /**
   * The latest labelling, or undefined if the issue's history does not end with the label on. GitHub can list an issue
   * before its history shows the labelling, so ask again at the next poll.
   */
  labelled(number: number, label: string): Promise<Labelling | undefined>;
  /** The thread of an issue or a pull request, oldest first. */
  comments(number: number): Promise<Comment[]>;
  /**
   * The bodies and line comments of submitted reviews, oldest first. Pending, dismissed and approving reviews are left
   * out, with their line comments. A line comment is never dated before its review was submitted.
   */
  reviewComments(pull: number): Promise<Comment[]>;
  /** Never sent twice. After a transient error it may have arrived, so read the thread before you try again. */
  comment(number: number, body: string): Promise<void>;
  /** The pull request from this repository's own branch, never from a fork's: the open one, or else the newest. */
  findPull(branch: string): Promise<Pull | undefined>;
  /** The open pull requests from this repository's `espalier/*` branches, oldest first. */
  openPulls(): Promise<Pull[]>;
  /** If the branch already has an open pull request, this gives it unchanged. */
  createPull(options: PullText & { branch: string; base: string }): Promise<Pull>;
  updatePull(pull: Pull, text: PullText): Promise<Pull>;
  /** Sets the status named `espalier`. A long description is shortened. */
  setStatus(commit: string, status: Status): Promise<void>;
}

export interface IssueText {
  title: string;
  body: string;
}

export interface Issue extends IssueText {
  number: number;
  url: string;
  author: string;
  open: boolean;
}

export type Labelling = {
  /** A few digits and lower-case letters, which differ each time that the label is put on. */
  id: string;
  by: string;
  at: number;
} & LabelledText;

/**
 * The issue's text as it stood when it was labelled. Where that cannot be had, `doubt` gives the cause and the fix in
 * whole sentences, fit for a comment.
 *
 * One exception: a Gitea repository that is not public hides the history of a body. There an issue that a writer filed
 * gives its present body, which only writers can have edited.
 */
export type LabelledText = { text: IssueText; doubt?: undefined } | { text: undefined; doubt: string };

export interface Comment {
  /** Unique across the comments of threads, reviews and lines. */
  id: string;
  author: string;
  body: string;
  at: number;
  path?: string;
  line?: number;
}

export interface PullText {
  /** Without the `WIP:` that marks a draft on Gitea. A long one is shortened. */
  title: string;
  body: string;
  draft: boolean;
}

export interface Pull extends PullText {
  number: number;
  url: string;
  state: "open" | "closed" | "merged";
  branch: string;
  base: string;
  /** The commit. A host can take a moment to show a push here. */
  head: string;
  /**
   * It changes with a new comment, review or commit, and for two seconds more, as an issue's does. It need not change
   * when a comment is edited, or when the base branch moves.
   */
  version: string;
}

export interface Status {
  state: "success" | "failure";
  description: string;
  url?: string;
}

/** A pause before a request is sent again. */
export interface Wait {
  reason: "rate-limit" | "unavailable";
  ms: number;
  /** A sentence for the user. */
  message: string;
}

/** A request to the host that failed. The message names the cause and the fix, and never holds the token. */
export class ForgeError extends CommandError {
  /** Whether the same request may succeed later, with nothing changed on our side. */
  readonly transient: boolean;
  /** The HTTP status, if the host answered. */
  readonly status: number | undefined;

  constructor(message: string, { transient = false, status }: { transient?: boolean; status?: number } = {}) {
    super(message, transient ? 1 : 2);
    this.transient = transient;
    this.status = status;
  }
}
