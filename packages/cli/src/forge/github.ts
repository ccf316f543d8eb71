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
  pullReply,
  REPO,
  reviewReply,
  shortTitle,
  toComment,
  toPull,
  versionOf,
  withLabel,
} from "./common.js";
import type { Comment, Forge, Labelling, Pull, PullText } from "./forge.js";
import { readLabelling } from "./github-history.js";

const lineReply = commentReply.extend({
  pull_request_review_id: z.number().nullable(),
  path: z.string(),
  line: z.number().nullish(),
  original_line: z.number().nullish(),
});

/** github.com, Enterprise Cloud and Enterprise Server. */
export class GitHubForge extends CommonForge implements Forge {
  readonly kind = "github";
  #self: string | undefined;

  /** The tokens of workflows and apps may not ask REST who they are. */
  async self(): Promise<string> {
    this.#self ??= await this.client.graphql({
      action: "read the token's user",
      query: "query { viewer { login } }",
      reply: z.object({ viewer: login }).transform(({ viewer }) => viewer),
    });
    return this.#self;
  }

  canWrite(user: string): Promise<boolean> {
    return this.isPermitted(user);
  }

  protected async labelNames(): Promise<string[]> {
    const labels = await this.client.list({ action: "list the labels", route: `GET ${REPO}/labels`, reply: named });
    return labels.map(({ name }) => name);
  }

  async labelledIssues(label: string): Promise<{ number: number; version: string }[]> {
    const listed = await this.client.list({
      action: "list the issues",
      route: `GET ${REPO}/issues`,
      params: { state: "open", labels: label, direction: "asc" },
      reply: issueReply,
    });
    return withLabel(listed, label).map((issue) => ({ number: issue.number, version: versionOf(issue) }));
  }

  labelled(number: number, label: string): Promise<Labelling | undefined> {
    return readLabelling(this.client, number, label);
  }

  async comments(number: number): Promise<Comment[]> {
    const action = `read the comments on number ${number}`;
    const route = `GET ${REPO}/issues/{number}/comments`;
    return (await this.client.list({ action, route, params: { number }, reply: commentReply })).map(toComment);
  }

  async reviewComments(number: number): Promise<Comment[]> {
    const call = { action: `read the reviews of pull request ${number}`, params: { number } };
    const route = `GET ${REPO}/pulls/{number}`;
    const all = await this.client.list({ ...call, route: `${route}/reviews`, reply: reviewReply });
    const reviews = all.filter(({ state }) => state === "COMMENTED" || state === "CHANGES_REQUESTED");
    if (reviews.length === 0) return [];
    const lines = await this.client.list({ ...call, route: `${route}/comments`, reply: lineReply });
    const linesOf = (id: number) =>
      lines
        .filter((each) => each.pull_request_review_id === id)
        .map((each) => ({ ...each, line: each.line ?? each.original_line ?? undefined }));
    return oldestFirst(reviews.flatMap((review) => commentsOfReview(review, linesOf(review.id))));
  }

  async #ownPulls(params: Record<string, string>): Promise<Pull[]> {
    const call = { action: "list the pull requests", route: `GET ${REPO}/pulls`, reply: pullReply };
    const pulls = await this.client.list({ ...call, params: { ...params, direction: "asc" } });
    return pulls.filter(isFromOwnBranch).map(toPull);
  }

  protected ownOpenPulls(): Promise<Pull[]> {
    return this.#ownPulls({ state: "open" });
  }

  async findPull(branch: string): Promise<Pull | undefined> {
    // The remote still names the former owner of a repository that has moved.
    const listed = await this.#ownPulls({ state: "all", head: `${(await this.about()).owner}:${branch}` });
    const pulls = listed.filter((pull) => pull.branch === branch);
    return pulls.findLast(({ state }) => state === "open") ?? pulls.at(-1);
  }

  async createPull({ branch, base, title, body, draft }: PullText & { branch: string; base: string }): Promise<Pull> {
    const created = this.client.send({
      action: `open a pull request from ${branch} to ${base}`,
      route: `POST ${REPO}/pulls`,
      params: { head: branch, base, title: shortTitle(title), body: checkedBody(body), draft },
      reply: pullReply,
    });
    return this.orExisting(branch, created.then(toPull));
  }

  async updatePull({ number }: Pull, { title, body, draft }: PullText): Promise<Pull> {
    const action = `update pull request ${number}`;
    const updated = await this.client.send({
      action,
      route: `PATCH ${REPO}/pulls/{number}`,
      params: { number, title: shortTitle(title), body: checkedBody(body) },
      reply: pullReply.extend({ node_id: z.string() }),
    });
    const pull = toPull(updated);
    if (pull.draft === draft || pull.state !== "open") return pull;
    const mutation = draft ? "convertPullRequestToDraft" : "markPullRequestReadyForReview";
    const { change } = await this.client.graphql({
      action,
      query: `mutation ($id: ID!) { change: ${mutation}(input: { pullRequestId: $id }) { pullRequest { isDraft } } }`,
      params: { id: updated.node_id },
      reply: z.object({ change: z.object({ pullRequest: z.object({ isDraft: z.boolean() }) }) }),
    });
    return { ...pull, draft: change.pullRequest.isDraft };
  }
}
