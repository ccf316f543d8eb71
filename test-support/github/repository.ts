// The test helpers. They change the mock's state directly, so that its log holds only Espalier's requests.

import { join } from "node:path";
import { defaultFiles, gitHelpers, peopleOf, type Repository, type RepositoryOptions } from "../forges.js";
import { newId, now, RepositoryState } from "./state.js";

const STATES = { comment: "COMMENTED", changes: "CHANGES_REQUESTED", approve: "APPROVED", pending: "PENDING" };
const CLOSING = /\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)/gi;

function merge(state: RepositoryState, pull) {
  const message = `${pull.title}\n\n${pull.body ?? ""}`;
  const tree = state.git("merge-tree", "--write-tree", pull.base, pull.head);
  state.git("update-ref", `refs/heads/${pull.base}`, state.git("commit-tree", "-p", pull.base, "-m", message, tree));
  state.git("update-ref", "-d", `refs/heads/${pull.branch}`);
  state.change(pull, { state: "closed", mergedAt: now() });
  for (const [, number] of message.matchAll(CLOSING)) state.change(state.thread(number) ?? {}, { state: "closed" });
}

export async function createRepository({ url, root, user, states }, options: RepositoryOptions) {
  const { files = defaultFiles, labels = ["espalier"] } = options;
  const people = await peopleOf(user);
  const name = `${people.owner.login}/project-${states.length + 1}`;
  const access = { owner: "admin", writer: "write", bot: "write", stranger: "read" };
  const state = new RepositoryState({
    name,
    url,
    folder: join(root, `${name}.git`),
    labels,
    access,
    isPrivate: options.private,
  });
  states.push(state);
  const remoteUrl = `${url}/${name}.git`;
  const git = gitHelpers(remoteUrl);
  await git.git(people.owner, root, "init", "-q", "--bare", "-b", "main", state.folder);
  await git.commit(people.owner, { from: null, files, message: "Start" });

  const setLabel =
    (isOn: boolean) =>
    async (by, number, label = "espalier") => {
      const thread = state.thread(number);
      if (thread.labels.includes(label) === isOn) return;
      thread.labels = isOn ? [...thread.labels, label] : thread.labels.filter((each) => each !== label);
      state.record(thread, isOn ? "LabeledEvent" : "UnlabeledEvent", by.login, { label: { name: label } });
    };
  const helpers: Repository = {
    ...people,
    ...git,
    name,
    remoteUrl,
    env: { GH_ENTERPRISE_TOKEN: people.bot.token },
    file: async (by, text) => state.open(by.login, text).number,
    label: setLabel(true),
    unlabel: setLabel(false),
    edit: async (by, number, text) => void state.edit(state.thread(number), by.login, text),
    comment: async (by, number, body) => state.comment(state.thread(number), by.login, body).id,
    editComment: async (_by, id, body) => void state.editComment(id, body),
    async review(by, number, { verdict = "comment", body = "", lines = [] }) {
      const review = {
        id: newId(),
        author: by.login,
        state: STATES[verdict],
        body,
        createdAt: now(),
        updatedAt: now(),
      };
      state.thread(number).reviews.push({ ...review, lines: lines.map((line) => ({ ...line, id: newId() })) });
      if (verdict !== "pending") state.change(state.thread(number));
      return review.id;
    },
    async dismiss(_by, number, id) {
      state.change(state.thread(number)).reviews.find((review) => review.id === id).state = "DISMISSED";
    },
    async openPull(by, { branch, fork }) {
      const pull = { title: branch, branch, base: "main", draft: false, head: state.branches().get(branch) };
      return state.open(by.login, { ...pull, fork: fork ? by.login : undefined }).number;
    },
    close: async (_by, number) => void state.change(state.thread(number), { state: "closed" }),
    merge: async (_by, number) => merge(state, state.thread(number)),
    isOpen: async (number) => state.thread(number).state === "open",
    comments: async (number) => state.thread(number).comments.map(({ id, author, body }) => ({ id, author, body })),
    pulls: async () =>
      state.threads
        .filter(({ branch }) => branch)
        .map(({ number, title, body, state, mergedAt, draft, branch, head }) => {
          return { number, title, body: body ?? "", state: mergedAt ? "merged" : state, draft, branch, head };
        }),
    statuses: async (sha) => state.statuses.filter(({ commit }) => commit === sha).map(({ commit, ...rest }) => rest),
  };
  return { ...helpers, state };
}
