import { z } from "zod";
import type { Client } from "./client.js";
import { ignoring } from "./failures.js";
import type { Issue } from "./forge.js";
import { revisionAt } from "./history.js";

const KEPT_REVISIONS = 20;
const ENTITIES: Record<string, string> = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&#39;": "'", "&#34;": '"' };

const listReply = z.object({ results: z.array(z.object({ name: z.string(), value: z.number() })).nullable() });

/** A revision comes as an HTML diff against the one before it. Without what was deleted, that is its text. */
const textOfDiff = (html: string) =>
  html
    .replace(/<span class=['"]gd['"]>[^<]*<\/span>/g, "")
    .replace(/<[^>]*>/g, "")
    .replace(/&#?\w+;/g, (entity) => ENTITIES[entity] ?? entity);

/**
 * The body of an issue as it stood at a time. Gitea's API shows no trace of an edit, so this reads what the "edited"
 * menu of the issue's page reads. That takes no token, and so is `hidden` unless the repository is public.
 */
export async function bodyAt(
  client: Client,
  issue: Issue,
  at: number,
): Promise<{ text: string } | "unknown" | "hidden"> {
  const { url, repository } = client.address;
  const action = `read the edits of issue ${issue.number}`;
  const route = `GET ${url}/${repository}/issues/${issue.number}/content-history`;
  // A host that asks everyone to sign in answers with its login page.
  const list = await client
    .send({ action, route: `${route}/list`, params: { comment_id: 0 }, reply: z.union([listReply, z.string()]) })
    .catch(ignoring(302, 303, 401, 403, 404));
  if (typeof list !== "object") return "hidden";

  const revisions = (list.results ?? [])
    .map(({ name, value }) => ({
      id: value,
      at: Date.parse(/ datetime="([^"]+)"/.exec(name)?.[1] ?? ""),
      isDeleted: /<i data-history-is-deleted/.test(name),
    }))
    .sort((a, b) => a.id - b.id);
  if (revisions.some((each) => Number.isNaN(each.at))) return "unknown";
  const revision = revisionAt(revisions, at, KEPT_REVISIONS);
  if (revision === "current") return { text: issue.body };
  if (revision === "unknown" || revision.isDeleted) return "unknown";

  const params = { comment_id: 0, history_id: revision.id };
  const detail = await client.send({
    action,
    route: `${route}/detail`,
    params,
    reply: z.object({ diffHtml: z.string() }),
  });
  const text = textOfDiff(detail.diffHtml);
  // A revision that was deleted since the list was read is empty too.
  return text ? { text } : "unknown";
}
