// Runs a query on GitHub's published GraphQL schema, which checks both the query and what the mock gives it.

import { load, published } from "./description.js";
import type { RepositoryState } from "./state.js";

let schema: unknown;

/** An error that GitHub would report too. Any other is a breach of the schema. */
function refuse(type: string, message: string): never {
  throw Object.assign(new Error(message), { type });
}

const actorOf = (login: string) =>
  login.endsWith("[bot]") ? { __typename: "Bot", login: login.slice(0, -5) } : { __typename: "User", login };

function connection(all: unknown[], { first, last, before }) {
  if (!(first ?? last) || (first ?? last) > 100) throw new Error("A connection needs `first` or `last`, up to 100.");
  const end = first ?? Number(before ?? all.length);
  const start = first ? 0 : Math.max(0, end - last);
  return { nodes: all.slice(start, end), pageInfo: { hasPreviousPage: start > 0, startCursor: `${start}` } };
}

const itemTypeOf = ({ __typename }) => __typename.replace(/\B[A-Z]/g, "_$&").toUpperCase();

const issueOf = ({ title, body, events, revisions }) => ({
  title,
  body: body ?? "",
  lastEditedAt: revisions.at(-1)?.editedAt,
  userContentEdits: (page) => connection(revisions.toReversed(), page),
  timelineItems: ({ itemTypes, ...page }) => {
    const chosen = events.filter((event) => itemTypes.includes(itemTypeOf(event)));
    return connection(
      chosen.map((event) => ({ ...event, actor: actorOf(event.actor) })),
      page,
    );
  },
});

/** `repositories` are those that `login` can see. */
export function runQuery({ query, variables }, login: string, repositories: RepositoryState[]) {
  const { buildClientSchema, graphqlSync } = load("graphql");
  schema ??= buildClientSchema(JSON.parse(published("graphql-schema/schema.json")), { assumeValid: true });

  const setDraft = (draft: boolean, { input }) => {
    for (const repo of repositories) {
      const pull = repo.threads.find(({ id, branch }) => branch && `N_${id}` === input.pullRequestId);
      if (pull) return { pullRequest: { isDraft: repo.change(pull, { draft }).draft } };
    }
    return refuse("NOT_FOUND", `Could not resolve to a node with the global id of '${input.pullRequestId}'.`);
  };
  const rootValue = {
    viewer: { login },
    repository: ({ owner, name }) => {
      const repo = repositories.find((each) => each.name === `${owner}/${name}`);
      if (!repo) refuse("NOT_FOUND", `Could not resolve to a Repository with the name '${owner}/${name}'.`);
      return {
        issue: ({ number }) =>
          repo.thread(number) && !repo.thread(number).branch
            ? issueOf(repo.thread(number))
            : refuse("NOT_FOUND", `Could not resolve to an Issue with the number of ${number}.`),
      };
    },
    convertPullRequestToDraft: (args) => setDraft(true, args),
    markPullRequestReadyForReview: (args) => setDraft(false, args),
  };

  const { data, errors = [] } = graphqlSync({ schema, source: query, variableValues: variables, rootValue });
  const reported = errors.map(({ message, originalError }) => ({ message, type: originalError?.type }));
  return {
    body: { data, ...(errors.length > 0 && { errors: reported }) },
    problems: reported.filter(({ type }) => !type).map(({ message }) => message),
  };
}
