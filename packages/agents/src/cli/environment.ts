import { homedir } from "node:os";
import type { SandboxSetting } from "@espalier/tool-context";
import { withoutSecrets } from "@espalier/workspace";
import type { Environment } from "../options.js";
import { TOKEN_VARIABLE } from "../tools/serve.js";

/** Inside a git hook these point at the user's repository. */
const GIT_LOCATIONS = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)$/;

/** An agent that could reach the journal could rewrite the record of what it did. */
const JOURNAL = "ESPALIER_DATABASE_URL";

/** The variables that commands get although they look secret. The journal and the task's tools are never among them. */
export const namedVariables = (sandbox: SandboxSetting | undefined): string[] =>
  (sandbox ? (sandbox.env ?? []) : []).filter((name) => name !== JOURNAL && name !== TOKEN_VARIABLE);

/**
 * This process's environment without the names that match `drop`, unless `sandbox` names them. Then `overrides`, where
 * undefined unsets.
 */
export function inheritEnvironment(options: {
  drop?: RegExp;
  sandbox?: SandboxSetting;
  overrides?: Environment;
}): Environment {
  const { drop, sandbox, overrides } = options;
  const named = namedVariables(sandbox);
  const inherited = Object.entries(process.env).filter(
    ([name]) => (named.includes(name) || !drop?.test(name)) && name !== JOURNAL && !GIT_LOCATIONS.test(name),
  );
  const merged = Object.entries({ ...Object.fromEntries(inherited), ...overrides });
  return Object.fromEntries(merged.filter(([, value]) => value !== undefined));
}

export const homeOf = (env: Environment): string => env.HOME || homedir();

/** The variables that the CLI may see but its commands may not. `keys` are such whatever they look like. */
export function secretNames(env: Environment, sandbox: SandboxSetting, keys: readonly string[] = []): string[] {
  const harmless = withoutSecrets(env);
  const named = namedVariables(sandbox);
  return Object.keys(env).filter((name) => (keys.includes(name) || !(name in harmless)) && !named.includes(name));
}
