// What the mock knows about one repository, and the changes that both its API and the test helpers make.

import { execFileSync } from "node:child_process";

/** GitHub keeps the first revision of a body, and the latest ones up to this number. */
const KEPT_REVISIONS = 100;

let lastId = 1000;
export const newId = () => ++lastId;
export const now = () => new Date().toISOString().replace(/\.\d+/, "");

export class RepositoryState {
  readonly id = newId();
  /** Issues and pull requests. A pull request has a `branch`. */
  readonly threads = [];
  readonly statuses = [];
  readonly name: string;
  readonly url: string;
  /** The bare git repository. */
  readonly folder: string;
  readonly labels: string[];
  readonly isPrivate: boolean;
  /** `admin`, `write` or `read`, by login. */
  readonly access: Record<string, string>;

  constructor(fields) {
    Object.assign(this, fields);
  }

  git(...args: string[]): string {
    const identity = ["-c", "user.name=GitHub", "-c", "user.email=github@example.invalid"];
    const options = { env: { PATH: process.env.PATH }, encoding: "utf8" } as const;
    return execFileSync("git", [...identity, "--git-dir", this.folder, ...args], options).trim();
  }

  /** Each branch's commit. */
  branches(): Map<string, string> {
    const lines = this.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads").split("\n");
    return new Map(lines.map((line) => line.split(" ") as [string, string]));
  }

  /** After a push, open pull requests follow their branches. */
  followBranches() {
    const branches = this.branches();
    for (const pull of this.threads.filter(({ branch, fork, state }) => branch && !fork && state === "open")) {
      const head = branches.get(pull.branch);
      if (head !== pull.head) this.change(pull, head ? { head } : { state: "closed" });
    }
  }

  permissionOf(login: string): string {
    return this.access[login] ?? (this.isPrivate ? "none" : "read");
  }

  thread(number: number | string) {
    return this.threads[Number(number) - 1];
  }

  change(thread, fields = {}) {
    return Object.assign(thread, fields, { updatedAt: now() });
  }

  open(author: string, fields) {
    const lists = { labels: [], events: [], revisions: [], comments: [], reviews: [] };
    const thread = { id: newId(), number: this.threads.length + 1, author, state: "open", createdAt: now(), ...lists };
    this.threads.push(thread);
    return this.change(thread, { ...fields, body: fields.body || null });
  }

  record(thread, type: string, actor: string, fields) {
    thread.events.push({ __typename: type, id: `LE_lADO-${newId()}=`, actor, createdAt: now(), ...fields });
    this.change(thread);
  }

  edit(thread, actor: string, { title = thread.title, body = thread.body }) {
    if (title !== thread.title) this.record(thread, "RenamedTitleEvent", actor, { previousTitle: thread.title });
    if (body !== thread.body) {
      if (thread.revisions.length === 0) thread.revisions.push({ editedAt: thread.createdAt, diff: thread.body });
      thread.revisions.push({ editedAt: now(), diff: body });
      if (thread.revisions.length > KEPT_REVISIONS) thread.revisions.splice(1, 1);
    }
    return this.change(thread, { title, body });
  }

  comment(thread, author: string, body: string) {
    const comment = { id: newId(), author, body, createdAt: now(), updatedAt: now() };
    this.change(thread).comments.push(comment);
    return comment;
  }

  editComment(id: number, body: string) {
    const thread = this.threads.find(({ comments }) => comments.some((each) => each.id === id));
    return (
      thread &&
      this.change(
        this.change(thread).comments.find((each) => each.id === id),
        { body },
      )
    );
  }
}
