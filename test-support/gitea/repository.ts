import { setTimeout as sleep } from "node:timers/promises";
import { defaultFiles, gitHelpers, peopleOf, type Repository, type RepositoryOptions } from "../forges.js";

const EVENTS = { comment: "COMMENT", changes: "REQUEST_CHANGES", approve: "APPROVED", pending: "PENDING" };

/** Gitea does part of the work of a push or a new pull request in the background, and refuses with `status` meanwhile. */
async function whenReady(status: number, attempt) {
  for (let tries = 300; ; tries--) {
    try {
      return await attempt();
    } catch (error) {
      if (error.status !== status || tries === 0) throw error;
      await sleep(100);
    }
  }
}

export async function createRepository(
  { url, api, user },
  repo: string,
  options: RepositoryOptions,
): Promise<Repository> {
  const { files = defaultFiles, labels = ["espalier"] } = options;
  const people = await peopleOf(user);
  const { owner } = people;
  const name = `${owner.login}/${repo}`;
  const remoteUrl = `${url}/${name}.git`;
  const git = gitHelpers(remoteUrl);
  const call = (by, route, body?) => api(by, route.replace(" ", ` /repos/${name}`), body);

  await api(owner, "POST /user/repos", { name: repo, private: options.private, default_branch: "main" });
  const access = { writer: "write", bot: "write", ...(options.private && { stranger: "read" }) };
  for (const [login, permission] of Object.entries(access))
    await call(owner, `PUT /collaborators/${login}`, { permission });
  const labelIds = {};
  for (const label of labels)
    labelIds[label] = (await call(owner, "POST /labels", { name: label, color: "#00aa00" })).id;
  await git.commit(owner, { from: null, files, message: "Start" });
  while ((await call(owner, "GET ")).empty) await sleep(50);

  const all = async (path: string, page = 1) => {
    const items = await call(owner, `GET ${path}&limit=50&page=${page}`);
    return items.length < 50 ? items : [...items, ...(await all(path, page + 1))];
  };
  return {
    ...people,
    ...git,
    name,
    remoteUrl,
    env: { GITEA_TOKEN: people.bot.token },
    file: async (by, text) => (await call(by, "POST /issues", text)).number,
    label: (by, number, label = "espalier") => call(by, `POST /issues/${number}/labels`, { labels: [labelIds[label]] }),
    unlabel: (by, number, label = "espalier") => call(by, `DELETE /issues/${number}/labels/${labelIds[label]}`),
    edit: (by, number, text) => call(by, `PATCH /issues/${number}`, text),
    comment: async (by, number, body) => (await call(by, `POST /issues/${number}/comments`, { body })).id,
    editComment: (by, id, body) => call(by, `PATCH /issues/comments/${id}`, { body }),
    async review(by, pull, { verdict = "comment", body = "", lines = [] }) {
      const comments = lines.map(({ line, ...rest }) => ({ ...rest, new_position: line }));
      return (await call(by, `POST /pulls/${pull}/reviews`, { event: EVENTS[verdict], body, comments })).id;
    },
    dismiss: (by, pull, review) => call(by, `POST /pulls/${pull}/reviews/${review}/dismissals`, { message: "No" }),
    async openPull(by, { branch, fork }) {
      if (fork) await call(by, "POST /forks", {});
      const pull = { title: branch, base: "main", head: fork ? `${by.login}:${branch}` : branch };
      return (await whenReady(404, () => call(by, "POST /pulls", pull))).number;
    },
    close: (by, number) => call(by, `PATCH /issues/${number}`, { state: "closed" }),
    async merge(by, pull) {
      const { title, body } = await call(by, `GET /pulls/${pull}`);
      const how = { Do: "squash", MergeTitleField: title, MergeMessageField: body, delete_branch_after_merge: true };
      await whenReady(405, () => call(by, `POST /pulls/${pull}/merge`, how));
    },
    isOpen: async (number) => (await call(owner, `GET /issues/${number}`)).state === "open",
    comments: async (number) =>
      (await call(owner, `GET /issues/${number}/comments`)).map(({ id, user, body }) => ({
        id,
        author: user.login,
        body,
      })),
    pulls: async () =>
      (await all("/pulls?state=all"))
        .map(({ number, title, body, state, merged, draft, head }) => {
          return { number, title, body, state: merged ? "merged" : state, draft, branch: head.label, head: head.sha };
        })
        .sort((a, b) => a.number - b.number),
    statuses: async (commit) =>
      (await all(`/commits/${commit}/statuses?sort=highestindex`))
        .sort((a, b) => a.id - b.id)
        .map(({ context, status, description, target_url }) => ({
          context,
          state: status,
          description,
          url: target_url,
        })),
  };
}
