import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { writeFiles } from "./project.js";

/** What `startGitea` and `startGitHub` both give, so that one test can run on both. */
export interface Host {
  kind: "gitea" | "github";
  url: string;
  /** Creates the user on first use. */
  user(login: string): Promise<User>;
  /** A new repository, whose branch `main` holds `files`. It is public and has the label `espalier` by default. */
  repository(options?: RepositoryOptions): Promise<Repository>;
  /** Drops every connection. `start` brings the host back, with its data and on the same port. */
  halt(): Promise<void>;
  start(): Promise<void>;
  restart(): Promise<void>;
  stop(): Promise<void>;
}

export interface User {
  login: string;
  token: string;
}

export interface RepositoryOptions {
  files?: Record<string, string>;
  labels?: string[];
  private?: boolean;
}

/** `owner` is an admin, `writer` and `bot` can write, and `stranger` can only read. */
export type People = Record<"owner" | "writer" | "bot" | "stranger", User>;

export interface Review {
  /** The default is `comment`. */
  verdict?: "comment" | "changes" | "approve" | "pending";
  body?: string;
  lines?: { path: string; line: number; body: string }[];
}

/** Each helper that changes something acts as the user `by`. */
export interface Repository extends People, ReturnType<typeof gitHelpers> {
  /** `owner/name`. */
  name: string;
  /** Over HTTP, without a login. */
  remoteUrl: string;
  /** The variable that gives Espalier the token of `bot`. */
  env: Record<string, string>;
  /** Gives the issue's number. */
  file(by: User, text: { title: string; body?: string }): Promise<number>;
  label(by: User, number: number, label?: string): Promise<void>;
  unlabel(by: User, number: number, label?: string): Promise<void>;
  edit(by: User, number: number, text: { title?: string; body?: string }): Promise<void>;
  /** Gives the comment's id. */
  comment(by: User, number: number, body: string): Promise<number>;
  editComment(by: User, id: number, body: string): Promise<void>;
  /** Gives the review's id. */
  review(by: User, pull: number, review: Review): Promise<number>;
  dismiss(by: User, pull: number, review: number): Promise<void>;
  /** Opens a pull request to `main`, and gives its number. With `fork`, it comes from the branch's copy in a new fork. */
  openPull(by: User, options: { branch: string; fork?: boolean }): Promise<number>;
  close(by: User, number: number): Promise<void>;
  /** Squashes, with the title and the body as the commit's message, and deletes the branch. */
  merge(by: User, pull: number): Promise<void>;
  isOpen(number: number): Promise<boolean>;
  /** Oldest first, as are the next two. */
  comments(number: number): Promise<{ id: number; author: string; body: string }[]>;
  /** In any state. On Gitea a draft's title starts with `WIP:`. */
  pulls(): Promise<
    { number: number; title: string; body: string; state: string; draft: boolean; branch: string; head: string }[]
  >;
  statuses(commit: string): Promise<{ context: string; state: string; description: string; url: string }[]>;
}

export async function peopleOf(user: Host["user"]): Promise<People> {
  const people = {};
  for (const login of ["owner", "writer", "bot", "stranger"]) people[login] = await user(login);
  return people as People;
}

export const defaultFiles = { "README.md": "One\nTwo\nThree\n" };

/** Hosts keep their times in whole seconds. What is done after this is dated later than what was done before it. */
export async function nextSecond() {
  const next = Math.floor(Date.now() / 1000) * 1000 + 1000;
  while (Date.now() < next) await sleep(next - Date.now());
}

/** Real git against a remote on loopback. It never blocks, since the host may be in this process. */
export function gitHelpers(remoteUrl: string) {
  /** Runs git in `cwd`, logged in as `by`, and gives what it printed. */
  const git = async (by: User, cwd: string, ...args: string[]) => {
    const settings = [
      `user.name=${by.login}`,
      `user.email=${by.login}@example.invalid`,
      `http.extraHeader=Authorization: Basic ${btoa(`${by.login}:${by.token}`)}`,
    ];
    const env = { PATH: process.env.PATH, GIT_TERMINAL_PROMPT: "0" };
    const all = [...settings.flatMap((setting) => ["-c", setting]), ...args];
    return (await promisify(execFile)("git", all, { cwd, env })).stdout.trim();
  };
  return {
    git,
    /** Leaves no login in the clone. */
    clone: (by: User, folder: string) => git(by, tmpdir(), "clone", "-q", remoteUrl, folder),
    /**
     * Pushes one commit to `branch`, or to a list of them, and gives it. It follows `from`; to add to a branch, name it
     * in both. With `from: null` it is the first commit. A null deletes a file.
     */
    async commit(by: User, { branch = "main", from = "main", files, message = "Change" }) {
      const folder = mkdtempSync(join(tmpdir(), "forge-commit-"));
      try {
        await git(by, folder, ...(from ? ["clone", "-q", "-b", from, remoteUrl, "."] : ["init", "-q"]));
        writeFiles(folder, files);
        await git(by, folder, "add", "-A");
        await git(by, folder, "commit", "-qm", message);
        await git(by, folder, "push", "-q", remoteUrl, ...[branch].flat().map((each) => `HEAD:refs/heads/${each}`));
        return await git(by, folder, "rev-parse", "HEAD");
      } finally {
        rmSync(folder, { recursive: true, force: true });
      }
    },
  };
}
