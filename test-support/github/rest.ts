// The REST routes of the mock. Each gives the fields that it has a value for, and the description supplies the rest.

import { newId, now, type RepositoryState } from "./state.js";

const MAX_BODY = 65_536;
const MAX_TITLE = 256;
const MAX_DESCRIPTION = 140;

export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly body: object,
  ) {
    super(JSON.stringify(body));
  }
}

export function found<T>(value: T | undefined): T {
  if (!value) throw new Refusal(404, { message: "Not Found" });
  return value;
}

function refuseIf(isInvalid: unknown, message: string) {
  if (isInvalid) throw new Refusal(422, { message: "Validation Failed", errors: [{ code: "custom", message }] });
}

function checkSizes({ title = "", body = "" }) {
  refuseIf([...body].length > MAX_BODY, `body is too long (maximum is ${MAX_BODY} characters)`);
  refuseIf([...title].length > MAX_TITLE, `title is too long (maximum is ${MAX_TITLE} characters)`);
}

function requireWrite(repo: RepositoryState, login: string) {
  if (repo.permissionOf(login) === "read")
    throw new Refusal(403, { message: "Resource not accessible by integration" });
}

const user = (login: string) => ({ login, type: login.endsWith("[bot]") ? "Bot" : "User" });
const ownerOf = (repo: RepositoryState) => repo.name.split("/")[0];
const dated = ({ id, author, body, createdAt, updatedAt }) => ({
  id,
  user: user(author),
  body,
  created_at: createdAt,
  updated_at: updatedAt,
});

const threadOf = (repo: RepositoryState, thread) => ({
  ...dated(thread),
  node_id: `N_${thread.id}`,
  number: thread.number,
  title: thread.title,
  state: thread.state,
  html_url: `${repo.url}/${repo.name}/${thread.branch ? "pull" : "issues"}/${thread.number}`,
  labels: thread.labels.map((name) => ({ name })),
});

const issueOf = (repo: RepositoryState, thread) => ({
  ...threadOf(repo, thread),
  comments: thread.comments.length,
  ...(thread.branch && { pull_request: {} }),
});

const pullOf = (repo: RepositoryState, pull) => ({
  ...threadOf(repo, pull),
  draft: pull.draft,
  merged_at: pull.mergedAt ?? null,
  head: {
    ref: pull.branch,
    label: `${pull.fork ?? ownerOf(repo)}:${pull.branch}`,
    sha: pull.head,
    repo: { id: pull.fork ? pull.id : repo.id },
  },
  base: { ref: pull.base, label: `${ownerOf(repo)}:${pull.base}`, repo: { id: repo.id } },
});

function listed(threads, { state = "open", direction = "desc" }) {
  const chosen = threads.filter((thread) => state === "all" || thread.state === state);
  return direction === "asc" ? chosen : chosen.reverse();
}

const pullIn = (repo: RepositoryState, number: string) => found(repo.thread(number)?.branch && repo.thread(number));
const reviewsOf = ({ repo, params, login }) =>
  pullIn(repo, params.pull_number).reviews.filter(({ state, author }) => state !== "PENDING" || author === login);

const REPO = "/repos/{owner}/{repo}";

/** A POST answers 201 and the others 200. A list is cut into pages afterwards. */
export const routes = {
  "GET /meta": () => ({ verifiable_password_authentication: true }),

  [`GET ${REPO}`]: ({ repo }) => ({
    id: repo.id,
    full_name: repo.name,
    owner: user(ownerOf(repo)),
    default_branch: "main",
  }),

  [`GET ${REPO}/labels`]: ({ repo }) => repo.labels.map((name) => ({ name })),

  [`GET ${REPO}/collaborators/{username}/permission`]: ({ repo, params: { username }, logins }) => {
    found(logins.includes(username));
    return { permission: repo.permissionOf(username), user: user(username) };
  },

  [`GET ${REPO}/issues`]: ({ repo, query }) => {
    const wanted = query.labels?.toLowerCase().split(",") ?? [];
    const has = (thread) => wanted.every((label) => thread.labels.some((name) => name.toLowerCase() === label));
    return listed(repo.threads.filter(has), query).map((thread) => issueOf(repo, thread));
  },

  [`GET ${REPO}/issues/{issue_number}`]: ({ repo, params }) => issueOf(repo, found(repo.thread(params.issue_number))),

  [`GET ${REPO}/issues/{issue_number}/comments`]: ({ repo, params }) =>
    found(repo.thread(params.issue_number)).comments.map(dated),

  [`POST ${REPO}/issues/{issue_number}/comments`]: ({ repo, params, body, login }) => {
    checkSizes(body);
    return dated(repo.comment(found(repo.thread(params.issue_number)), login, body.body));
  },

  [`GET ${REPO}/pulls`]: ({ repo, query }) =>
    listed(
      repo.threads.filter(({ branch }) => branch),
      query,
    )
      .map((pull) => pullOf(repo, pull))
      // A `head` without its owner is ignored.
      .filter(({ head }) => !query.head?.includes(":") || head.label === query.head),

  [`POST ${REPO}/pulls`]: ({ repo, body: { head: branch, base, title, body, draft = false }, login }) => {
    requireWrite(repo, login);
    checkSizes({ title, body });
    const branches = repo.branches();
    refuseIf(!branches.has(branch) || !branches.has(base), "head or base is invalid");
    const isSame = (pull) => pull.branch === branch && pull.base === base && !pull.fork && pull.state === "open";
    refuseIf(repo.threads.some(isSame), `A pull request already exists for ${ownerOf(repo)}:${branch}.`);
    refuseIf(!repo.git("rev-list", "-1", `${base}..${branch}`), `No commits between ${base} and ${branch}`);
    return pullOf(repo, repo.open(login, { title, body, draft, branch, base, head: branches.get(branch) }));
  },

  [`PATCH ${REPO}/pulls/{pull_number}`]: ({ repo, params, body, login }) => {
    requireWrite(repo, login);
    checkSizes(body);
    return pullOf(repo, repo.edit(pullIn(repo, params.pull_number), login, body));
  },

  [`GET ${REPO}/pulls/{pull_number}/reviews`]: (call) =>
    reviewsOf(call).map(({ id, author, body, state, createdAt }) => ({
      id,
      user: user(author),
      body,
      state,
      ...(state !== "PENDING" && { submitted_at: createdAt }),
    })),

  [`GET ${REPO}/pulls/{pull_number}/comments`]: (call) =>
    reviewsOf(call).flatMap((review) =>
      review.lines.map(({ path, line, ...comment }) => ({
        ...dated({ ...review, ...comment }),
        pull_request_review_id: review.id,
        path,
        line,
        original_line: line,
      })),
    ),

  [`POST ${REPO}/statuses/{sha}`]: ({ repo, params, body, login }) => {
    requireWrite(repo, login);
    const { state, context, description = "", target_url = null } = body;
    refuseIf(
      description.length > MAX_DESCRIPTION,
      `description is too long (maximum is ${MAX_DESCRIPTION} characters)`,
    );
    refuseIf(/[\u{10000}-\u{10ffff}]/u.test(description), "description doesn't accept 4-byte Unicode");
    refuseIf(!repo.git("rev-list", "--ignore-missing", "-1", params.sha), `No commit found for SHA: ${params.sha}`);
    repo.statuses.push({ commit: params.sha, context, state, description, url: target_url ?? "" });
    return { id: newId(), state, context, description, target_url, created_at: now() };
  },
};

/** The route of a request, and the parameters in its path. */
export function routeOf(method: string, path: string) {
  for (const route of Object.keys(routes)) {
    const match = new RegExp(`^${route.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`).exec(`${method} ${path}`);
    const params = Object.entries(match?.groups ?? {}).map(([name, value]) => [name, decodeURIComponent(value)]);
    if (match) return { route, params: Object.fromEntries(params) };
  }
  return undefined;
}
