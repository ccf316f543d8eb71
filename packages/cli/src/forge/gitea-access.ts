import { z } from "zod";
import type { Client } from "./client.js";
import { login, REPO, sameName } from "./common.js";
import { ignoring } from "./failures.js";
import { ForgeError } from "./forge.js";

const teamReply = z.object({
  id: z.number(),
  permission: z.string(),
  units_map: z.record(z.string(), z.string()).nullish(),
});

const canPush = ({ permission, units_map }: z.infer<typeof teamReply>) =>
  [permission, units_map?.["repo.code"]].some((level) => ["write", "admin", "owner"].includes(level ?? ""));

/**
 * Whether a user can push, where Gitea has not said so itself. It tells that only to an admin of the repository, which
 * is `mayAsk`, and even then it overlooks what a team grants.
 *
 * Anyone may list who can be assigned to an issue. In a user's repository those are exactly the writers. In an
 * organisation's they include teams that only read, so the teams decide, as far as the token may see their members.
 */
export async function hasWriteAccess(client: Client, user: string, { mayAsk }: { mayAsk: boolean }): Promise<boolean> {
  const action = `find out whether ${user} has write access`;
  const assignees = await client.send({ action, route: `GET ${REPO}/assignees`, reply: z.array(login) });
  if (!assignees.some((each) => sameName(each, user))) return false;

  const teams = await client
    .send({ action, route: `GET ${REPO}/teams`, reply: z.array(teamReply) })
    .catch(ignoring(405));
  if (!teams || teams.every(canPush)) return true;

  const [org] = client.address.repository.split("/");
  const route = "GET /users/{user}/orgs/{org}/permissions";
  const role = await client
    .send({ action, route, params: { user, org }, reply: z.object({ is_owner: z.boolean() }) })
    .catch(ignoring(403, 404));
  if (role?.is_owner) return true;

  let isSure = mayAsk;
  for (const { id } of teams.filter((team) => canPush(team) && team.permission !== "owner")) {
    const member = await client
      .send({ action, route: "GET /teams/{id}/members/{user}", params: { id, user }, reply: login })
      .catch(ignoring(404))
      .catch((error) => {
        isSure = false;
        return ignoring(403)(error);
      });
    if (member) return true;
  }
  if (isSure) return false;
  throw new ForgeError(
    `Could not ${action} to ${client.address.repository}, because Gitea hides it from this token. Make the token's user ` +
      "an admin of the repository and a member of each team that can write to it, and give the token the scope read:organization.",
  );
}
