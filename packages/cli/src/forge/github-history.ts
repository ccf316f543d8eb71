import { createHash } from "node:crypto";
import { z } from "zod";
import type { Client } from "./client.js";
import { named, sameName, text, time } from "./common.js";
import type { Labelling } from "./forge.js";
import { EDITED, revisionAt } from "./history.js";

const KEPT_REVISIONS = 100;

const ofIssue = (fields: string, variables = "") => `
  query ($owner: String!, $name: String!, $number: Int!${variables}) {
    repository(owner: $owner, name: $name) { issue(number: $number) { ${fields} } }
  }`;

const EVENTS = ofIssue(
  `title body lastEditedAt
  timelineItems(itemTypes: [LABELED_EVENT, UNLABELED_EVENT, RENAMED_TITLE_EVENT], last: 100, before: $before) {
    pageInfo { hasPreviousPage startCursor }
    nodes {
      __typename
      ... on LabeledEvent { id createdAt label { name } actor { __typename login } }
      ... on UnlabeledEvent { createdAt label { name } }
      ... on RenamedTitleEvent { createdAt previousTitle }
    }
  }`,
  ", $before: String",
);
const EDITS = ofIssue(`body userContentEdits(first: ${KEPT_REVISIONS}) { nodes { editedAt deletedAt diff } }`);

/** GraphQL leaves out the ending that tells an app from a user of the same name. */
const actor = z
  .object({ __typename: z.string(), login: z.string() })
  .nullable()
  .transform((who) => (who?.__typename === "Bot" ? who.login.replace(/(\[bot\])?$/, "[bot]") : (who?.login ?? "")));

const event = z.discriminatedUnion("__typename", [
  z.object({ __typename: z.literal("LabeledEvent"), createdAt: time, label: named, id: z.string(), actor }),
  z.object({ __typename: z.literal("UnlabeledEvent"), createdAt: time, label: named }),
  z.object({ __typename: z.literal("RenamedTitleEvent"), createdAt: time, previousTitle: z.string() }),
]);
type Event = z.infer<typeof event>;

const eventsReply = z.object({
  title: z.string(),
  body: text,
  lastEditedAt: time.nullable(),
  timelineItems: z.object({
    pageInfo: z.object({ hasPreviousPage: z.boolean(), startCursor: z.string().nullable() }),
    nodes: z.array(event),
  }),
});

const edit = z.object({ editedAt: time, deletedAt: time.nullable(), diff: z.string().nullable() });
const editsReply = z.object({ body: text, userContentEdits: z.object({ nodes: z.array(edit) }) });

/** The title at a time. Events of one second have no sure order, so they leave it unknown. */
function titleAt(present: string, events: Event[], at: number): string | undefined {
  const [first, second] = events.flatMap((each) => ("previousTitle" in each && each.createdAt >= at ? [each] : []));
  if (!first) return present;
  return first.createdAt === at || first.createdAt === second?.createdAt ? undefined : first.previousTitle;
}

/**
 * The body at a time, of an issue that was edited since. GitHub lists the newest revision first, and `diff` holds its
 * whole text. Its schema promises neither, so the newest has to equal the present body.
 */
function bodyAt({ body, userContentEdits }: z.infer<typeof editsReply>, at: number): string | undefined {
  const revisions = userContentEdits.nodes.map((each) => ({ ...each, at: each.editedAt })).reverse();
  const revision = revisionAt(revisions, at, KEPT_REVISIONS);
  if (typeof revision === "string" || revision.deletedAt || (revisions.at(-1)?.diff ?? "") !== body) return undefined;
  return revision.diff ?? "";
}

export async function readLabelling(client: Client, number: number, label: string): Promise<Labelling | undefined> {
  const [owner, name] = client.address.repository.split("/");
  const ask = async <T>(query: string, issue: z.ZodType<T>, more = {}): Promise<T> => {
    const action = `read the history of issue ${number}`;
    const reply = z.object({ repository: z.object({ issue }) });
    return (await client.graphql({ action, query, params: { owner, name, number, ...more }, reply })).repository
      .issue as T;
  };

  const issue = await ask(EVENTS, eventsReply);
  let { nodes: events, pageInfo } = issue.timelineItems;
  while (pageInfo.hasPreviousPage) {
    const earlier = (await ask(EVENTS, eventsReply, { before: pageInfo.startCursor })).timelineItems;
    events = [...earlier.nodes, ...events];
    pageInfo = earlier.pageInfo;
  }
  const last = events.findLast((each) => "label" in each && sameName(each.label.name, label));
  if (last?.__typename !== "LabeledEvent") return undefined;

  const at = last.createdAt;
  const title = titleAt(issue.title, events, at);
  const body = (issue.lastEditedAt ?? 0) < at ? issue.body : bodyAt(await ask(EDITS, editsReply), at);
  const text = title === undefined || body === undefined ? EDITED : { text: { title, body } };
  // GraphQL's ids are long, and may hold characters that a branch's name or a marker cannot.
  const id = createHash("sha256").update(last.id).digest("hex").slice(0, 10);
  return { id, by: last.actor, at, ...text };
}
