import { z } from "zod";
import {
  CommonForge,
  checkedBody,
  commentReply,
  commentsOfReview,
  isFromOwnBranch,
  issueReply,
  login,
  named,
  oldestFirst,
  type PullReply,
  pullReply,
  REPO,
  reviewReply,
  sameName,
  shortTitle,
  text,
  toComment,
  toPull,
  versionOf,
  withLabel,
} from "./common.js";
import { ignoring } from "./failures.js";
import type { Comment, Forge, Labelling, Pull, PullText } from "./forge.js";
import { hasWriteAccess } from "./gitea-access.js";
import { bodyAt } from "./gitea-history.js";
import { EDITED } from "./history.js";

const DRAFT_MARK = /^(\s*(WIP:|\[WIP\]))+\s*/i;

const HIDDEN_HISTORY =
  "Gitea does not show whether an issue was edited unless its repository is public, and the author of this one has " +
  "no write access. Someone with write access can file the request as a new issue, and label that.";

const eventReply = commentReply.extend({
  type: z.string(),
  label: named.nullish(),
  old_title: text,
});
const lineReply = commentReply.extend({ path: z.string(), position: z.number(), original_position: z.number() });

/** `ref` stops naming the branch once that is deleted, and `label` is empty for a pull request that never had one. */
function fromGitea(reply: PullReply): Pull {
  const title = reply.title.replace(DRAFT_MARK, "");
  return { ...toPull(reply), title, draft: reply.draft ?? title !== reply.title, branch: reply.head.label };
}

const toGitea = ({ title, body, draft }: PullText) => ({
  title: (draft ? "WIP: " : "") + shortTitle(title).replace(DRAFT_MARK, ""),
  body: checkedBody(body),
});

/** Gitea, and Forgejo, which has the same API. */
export class GiteaForge extends CommonForge implements Forge {
  readonly kind = "gitea";
  #self: string | undefined;

  async self(): Promise<string> {
    this.#self ??= await this.client.send({ action: "read the token's user", route: "GET /user", reply: login });
    return this.#self;
  }

  async canWrite(user: string): Promise<boolean> {
    const permitted = await this.isPermitted(user).catch(ignoring(403));
    return permitted || hasWriteAccess(this.client, user, { mayAsk: permitted !== undefined });
  }

  protected async labelNames(): Promise<string[]> {
    const call = { action: "list the labels", reply: named };
    const own = await this.client.list({ ...call, route: `GET ${REPO}/labels` });
    const shared = await this.client
      .list({ ...call, route: "GET /orgs/{org}/labels", params: { org: (await this.about()).owner } })
      .catch(ignoring(403, 404));
    return [...own, ...(shared ?? [])].map(({ name }) => name);
  }

  async labelledIssues(label: string): Promise<{ number: number; version: string }[]> {
    const listed = await this.client.list({
      action: "list the issues",
      route: `GET ${REPO}/issues`,
      params: { state: "open", type: "issues", labels: label },
      reply: issueReply,
    });
    const versions = [];
    for (const issue of withLabel(listed, label)) {
      // Editing a comment leaves no mark on its issue.
      const edited = issue.comments ? await this.#thread(issue.number, new Date(issue.updated_at).toISOString()) : [];
      versions.push({ number: issue.number, version: versionOf(issue, edited) });
    }
    return versions;
  }

  async labelled(number: number, label: string): Promise<Labelling | undefined> {
    const event = (await this.#events(number)).findLast(
      (each) => each.type === "label" && sameName(each.label?.name ?? "", label),
    );
    if (event?.body !== "1") return undefined;
    const labelling = { id: `${event.id}`, by: event.user, at: event.created_at };

    // The text is read before its history, so that an edit in between cannot go unseen.
    const issue = await this.issue(number);
    const renamed = (await this.#events(number)).find(({ type, id }) => type === "change_title" && id > event.id);
    const title = renamed?.old_title ?? issue.title;
    const body = await bodyAt(this.client, issue, labelling.at);
    if (body === "unknown") return { ...labelling, ...EDITED };
    if (body !== "hidden") return { ...labelling, text: { title, body: body.text } };
    return (await this.canWrite(issue.author))
      ? { ...labelling, text: { title, body: issue.body } }
      : { ...labelling, text: undefined, doubt: HIDDEN_HISTORY };
  }

  /** In one piece, as Gitea gives it when no page is named. Pages would be cut before it drops what we may not see. */
  async #events(number: number) {
    const events = await this.client.send({
      action: `read the history of issue ${number}`,
      route: `GET ${REPO}/issues/{number}/timeline`,
      params: { number },
      reply: z.array(eventReply).nullable(),
    });
    return (events ?? []).sort((a, b) => a.id - b.id);
  }

  #thread(number: number, since?: string) {
    return this.client.send({
      action: `read the comments on number ${number}`,
      route: `GET ${REPO}/issues/{number}/comments`,
      params: { number, since },
      reply: z.array(commentReply),
    });
  }

  async comments(number: number): Promise<Comment[]> {
    return (await this.#thread(number)).map(toComment);
  }

  async reviewComments(number: number): Promise<Comment[]> {
    const action = `read the reviews of pull request ${number}`;
    const route = `GET ${REPO}/pulls/{number}/reviews`;
    const reply = reviewReply.extend({ dismissed: z.boolean() });
    const comments: Comment[] = [];
    for (const review of await this.client.list({ action, route, params: { number }, reply })) {
      if (review.dismissed || !["COMMENT", "REQUEST_CHANGES"].includes(review.state)) continue;
      const params = { number, id: review.id };
      const lines = await this.client.send({
        action,
        route: `${route}/{id}/comments`,
        params,
        reply: z.array(lineReply),
      });
      const placed = lines.map((each) => ({ ...each, line: each.position || each.original_position || undefined }));
      comments.push(...commentsOfReview(review, placed));
    }
    return oldestFirst(comments);
  }

  async #ownPulls(params: Record<string, string>): Promise<Pull[]> {
    const call = { action: "list the pull requests", route: `GET ${REPO}/pulls`, params, reply: pullReply };
    return (await this.client.list(call)).filter(isFromOwnBranch).map(fromGitea);
  }

  protected ownOpenPulls(): Promise<Pull[]> {
    return this.#ownPulls({ state: "open" });
  }

  /**
   * Gitea cannot list the pull requests of a branch, and reading all closed ones takes minutes in a large repository.
   * So a closed one is found if we opened it, or if it went to the default branch.
   */
  async findPull(branch: string): Promise<Pull | undefined> {
    const newest = (pulls: Pull[]) =>
      pulls.filter((pull) => pull.branch === branch).sort((a, b) => b.number - a.number)[0];
    const found =
      newest(await this.ownOpenPulls()) ?? newest(await this.#ownPulls({ state: "closed", poster: await this.self() }));
    if (found) return found;
    const other = await this.client
      .send({
        action: `find the pull request of ${branch}`,
        route: `GET ${REPO}/pulls/{base}/{branch}`,
        params: { base: await this.defaultBranch(), branch },
        reply: pullReply,
      })
      .catch(ignoring(404));
    return other && isFromOwnBranch(other) ? newest([fromGitea(other)]) : undefined;
  }

  async createPull({ branch, base, ...text }: PullText & { branch: string; base: string }): Promise<Pull> {
    const created = this.client.send({
      action: `open a pull request from ${branch} to ${base}`,
      route: `POST ${REPO}/pulls`,
      params: { head: branch, base, ...toGitea(text) },
      reply: pullReply,
    });
    return this.orExisting(branch, created.then(fromGitea));
  }

  async updatePull({ number }: Pull, text: PullText): Promise<Pull> {
    const route = `PATCH ${REPO}/pulls/{number}`;
    const params = { number, ...toGitea(text) };
    return fromGitea(
      await this.client.send({ action: `update pull request ${number}`, route, params, reply: pullReply }),
    );
  }
}
