import type { Git } from "../git/command.js";
import type { Identity, Person } from "../types.js";

/** The variables that say who the user is, or that carry settings which may. */
const IDENTITY_VARIABLES = /^GIT_((AUTHOR|COMMITTER)_(NAME|EMAIL)|CONFIG_(COUNT|PARAMETERS|(KEY|VALUE)_\d+))$/;

async function personIn(git: Git, role: "AUTHOR" | "COMMITTER"): Promise<Person | undefined> {
  const given = Object.entries(process.env).filter(([name]) => IDENTITY_VARIABLES.test(name));
  const own = { [`GIT_${role}_NAME`]: undefined, [`GIT_${role}_EMAIL`]: undefined };
  const line = await git.text(["var", `GIT_${role}_IDENT`], {
    env: { ...own, ...Object.fromEntries(given) },
    // Otherwise git makes an address up from the host's name. It would also pass over EMAIL, though.
    config: process.env.EMAIL ? {} : { "user.useConfigOnly": "true" },
    accept: [128],
  });
  const [, name, email] = /^(.+) <(.*)> \d+ [+-]\d+$/s.exec(line) ?? [];
  return name && email !== undefined ? { name, email } : undefined;
}

/** Whose name `git commit` would use in the checkout. Undefined if git has not been told. */
export async function readIdentity(git: Git): Promise<Identity | undefined> {
  const [author, committer] = await Promise.all([personIn(git, "AUTHOR"), personIn(git, "COMMITTER")]);
  const either = author ?? committer;
  return either && { author: either, committer: committer ?? either };
}
