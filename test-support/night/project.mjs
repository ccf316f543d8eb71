/** A project for the agents beside this file. Its check fails if a file named BROKEN exists, or if it can see a token. */
export const nightProject = (more = "") => ({
  "check.sh": '! test -e BROKEN && ! env | grep -E "^(GH|GITEA).*TOKEN"\n',
  "shared.txt": "start\n",
  "espalier.config.mjs": `import { agents } from "${new URL("agents.mjs", import.meta.url)}";
export default { agents, checks: ["sh check.sh"], ${more} };\n`,
});
