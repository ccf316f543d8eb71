/** Every variable from which a forge's token may be read. No agent or check may see one. */
export const TOKEN_VARIABLES = [
  "GH_TOKEN",
  "GITHUB_TOKEN",
  "GH_ENTERPRISE_TOKEN",
  "GITHUB_ENTERPRISE_TOKEN",
  "GITEA_TOKEN",
  "FORGEJO_TOKEN",
] as const;

export type TokenVariable = (typeof TOKEN_VARIABLES)[number];
