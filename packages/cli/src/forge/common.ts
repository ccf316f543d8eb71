import { createHash, randomUUID } from "node:crypto";
import { z } from "zod";
import { oneLine } from "../display/terminal.js";
import type { Client, Dated } from "./client.js";
import { ignoring } from "./failures.js";
import { BRANCH_PREFIX, type Comment, ForgeError, type Issue, type Pull, type Status } from "./forge.js";

export const REPO = "/repos/{owner}/{repo}";
/** GitHub's limit. Gitea has none, and is held to the same. */
const MAX_BODY_LENGTH = 65_536;
const MAX_STATUS_LENGTH = 140;
/** Both hosts take 255, and Gitea's includes the mark of a draft. */
const MAX_TITLE_LENGTH = 250;

export const time = z.string().transform(Date.parse).pipe(z.number());
export const text = z
  .string()
  .nullish()
  .transform((value) => value ?? "");
/** A deleted account has no login. No account can have the empty one, so it cannot write. */
export const login = z
  .object({ login: z.string() })
  .nullish()
  .transform((user) => user?.login ?? "");
export const named = z.object({ name: z.string() });

export const issueReply = z.object({
  number: z.number(),
  title: z.string(),
  body: text,
  html_url: z.string(),
  user: login,
  state: z.string(),
  labels: z.array(named).nullish(),
  comments: z.number(),
  updated_at: time,
  pull_request: z.unknown().optional(),
});

export const commentReply = z.object({ id: z.number(), user: login, body: text, created_at: time });

const side = z.object({ ref: z.string(), label: text, sha: z.string(), repo: z.object({ id: z.number() }).nullish() });
export const pullReply = z.object({
  number: z.number(),
  html_url: z.string(),
  title: z.string(),
  body: text,
  state: z.string(),
  draft: z.boolean().optional(),
  merged_at: z.string().nullish(),
  updated_at: time,
  head: side,
  base: side,
});
export type PullReply = z.infer<typeof pullReply>;

export const reviewReply = z.object({
  id: z.number(),
  user: login,
  body: text,
  state: z.string(),
  submitted_at: time.nullish(),
});

export const sameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();
export const shortTitle = (title: string): string => oneLine(title, MAX_TITLE_LENGTH);
export const isFromOwnBranch = ({ head, base }: PullReply): boolean => !!head.repo && head.repo.id === base.repo?.id;

/** While the second of the last change lasts, another change could leave all fields as they are, so no version repeats. */
export function versionOf({ readAt, ...fields }: Dated<{ updated_at: number }>, more: unknown = null): string {
  if (readAt < fields.updated_at + 1000) return randomUUID();
  return createHash("sha256")
    .update(JSON.stringify([fields, more]))
    .digest("base64url");
}

export function toPull(reply: PullReply & { readAt?: number }): Pull {
  const { number, title, body, updated_at, readAt = 0, head } = reply;
  return {
    number,
    url: reply.html_url,
    title,
    body,
    state: reply.state === "open" ? "open" : reply.merged_at ? "merged" : "closed",
    draft: reply.draft ?? false,
    branch: head.ref,
    base: reply.base.ref,
    head: head.sha,
    version: versionOf({ readAt, updated_at }, [title, body, head.sha]),
  };
}

export const toComment = ({ id, user, body, created_at }: z.infer<typeof commentReply>): Comment => ({
  id: `comment-${id}`,
  author: user,
  body,
  at: created_at,
});

/** A review's body, if it has one, and then its line comments. */
export function commentsOfReview(
  review: z.infer<typeof reviewReply>,
  lines: (z.infer<typeof commentReply> & { path: string; line: number | undefined })[],
): Comment[] {
  const at = review.submitted_at ?? 0;
  const onLines = lines
    .toSorted((a, b) => a.id - b.id)
    .map(({ path, line, ...rest }) => ({
      ...toComment(rest),
      id: `line-${rest.id}`,
      at: Math.max(at, rest.created_at),
      path,
      line,
    }));
  return review.body.trim()
    ? [{ id: `review-${review.id}`, author: review.user, body: review.body, at }, ...onLines]
    : onLines;
}

export const oldestFirst = (comments: Comment[]): Comment[] => comments.toSorted((a, b) => a.at - b.at);

/** The listed issues that really have the label. A list holds pull requests too, and Gitea ignores an unknown label. */
export function withLabel<T extends z.infer<typeof issueReply>>(listed: T[], label: string): T[] {
  const issues = listed.filter((each) => !each.pull_request && each.labels?.some(({ name }) => sameName(name, label)));
  return [...new Map(issues.map((issue) => [issue.number, issue])).values()].sort((a, b) => a.number - b.number);
}

export function checkedBody(body: string): string {
  if (body.length <= MAX_BODY_LENGTH) return body;
  throw new ForgeError(`A text of ${body.length} characters is over the limit of ${MAX_BODY_LENGTH}. Shorten it.`);
}

/** The part of a `Forge` that is the same request on both hosts. */
export abstract class CommonForge {
  readonly maxBodyLength = MAX_BODY_LENGTH;
  readonly repository: string;

  constructor(protected readonly client: Client) {
    this.repository = client.address.repository;
  }

  abstract findPull(branch: string): Promise<Pull | undefined>;
  /** The open pull requests from this repository's own branches. */
  protected abstract ownOpenPulls(): Promise<Pull[]>;
  protected abstract labelNames(): Promise<string[]>;

  protected about() {
    const reply = z.object({ default_branch: z.string(), owner: login });
    return this.client.send({ action: `read ${this.repository}`, route: `GET ${REPO}`, reply });
  }

  async defaultBranch(): Promise<string> {
    return (await this.about()).default_branch;
  }

  /** Whether the host's own word for what a user may do includes pushing. */
  protected async isPermitted(username: string): Promise<boolean> {
    if (!username) return false;
    const found = await this.client
      .send({
        action: `find out whether ${username} has write access`,
        route: `GET ${REPO}/collaborators/{username}/permission`,
        params: { username },
        reply: z.object({ permission: z.string() }),
      })
      .catch(ignoring(404));
    return ["write", "admin", "owner"].includes(found?.permission ?? "");
  }

  async requireLabel(label: string): Promise<void> {
    const shown = JSON.stringify(oneLine(label));
    if (label.includes(",")) {
      throw new ForgeError(`The label ${shown} has a comma, which the host reads as a list. Use a label without one.`);
    }
    if ((await this.labelNames()).some((name) => sameName(name, label))) return;
    const page = `${this.client.address.url}/${this.repository}/labels`;
    throw new ForgeError(`${this.repository} has no label ${shown}. Create it at ${page}, or name another.`);
  }

  async issue(number: number): Promise<Issue> {
    const { title, body, html_url, user, state, pull_request } = await this.client.send({
      action: `read issue ${number}`,
      route: `GET ${REPO}/issues/{number}`,
      params: { number },
      reply: issueReply,
    });
    if (pull_request) {
      throw new ForgeError(`Number ${number} of ${this.repository} is a pull request. Give the number of an issue.`);
    }
    return { number, title, body, url: html_url, author: user, open: state === "open" };
  }

  async comment(number: number, body: string): Promise<void> {
    await this.client.send({
      action: `comment on number ${number}`,
      route: `POST ${REPO}/issues/{number}/comments`,
      params: { number, body: checkedBody(body) },
      reply: commentReply,
      once: true,
    });
  }

  async openPulls(): Promise<Pull[]> {
    const ours = (await this.ownOpenPulls()).filter(({ branch }) => branch.startsWith(BRANCH_PREFIX));
    return [...new Map(ours.map((pull) => [pull.number, pull])).values()].sort((a, b) => a.number - b.number);
  }

  /** The hosts refuse a duplicate, with 409 or 422, and that makes it safe to repeat. */
  protected orExisting(branch: string, create: Promise<Pull>): Promise<Pull> {
    return create.catch(async (error) => {
      ignoring(409, 422)(error);
      const existing = await this.findPull(branch);
      if (existing?.state !== "open") throw error;
      return existing;
    });
  }

  async setStatus(sha: string, { state, description, url }: Status): Promise<void> {
    // GitHub refuses a description with a character that takes four bytes.
    const short = oneLine(description.replace(/[\u{10000}-\u{10ffff}]/gu, ""), MAX_STATUS_LENGTH);
    await this.client.send({
      action: `set the status of commit ${sha.slice(0, 8)}`,
      route: `POST ${REPO}/statuses/{sha}`,
      params: { sha, state, context: "espalier", description: short, target_url: url },
      reply: z.object({}),
    });
  }
}
