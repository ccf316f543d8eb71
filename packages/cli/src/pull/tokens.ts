import { TOKEN_VARIABLES } from "../forge/token-variables.js";

const withheld: NodeJS.ProcessEnv = {};

/** Takes the tokens for GitHub and Gitea out of this process's environment, which an agent's own code can read. */
export function withholdTokens(): void {
  for (const name of TOKEN_VARIABLES) {
    if (name in process.env) withheld[name] = process.env[name];
    delete process.env[name];
  }
}

export const environmentWithTokens = (): NodeJS.ProcessEnv => ({ ...process.env, ...withheld });

/** Laid over the environment of a child process, this removes the tokens. */
export const noTokens: NodeJS.ProcessEnv = Object.fromEntries(TOKEN_VARIABLES.map((name) => [name, undefined]));
