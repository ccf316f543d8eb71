import type { Environment } from "../options.js";

export const isShellName = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name);

export const quote = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;

/** The lines of a shell script that set the variables, and unset the undefined ones. */
export const assignments = (variables: Environment): string[] =>
  Object.entries(variables)
    .filter(([name]) => isShellName(name))
    .map(([name, value]) => (value === undefined ? `unset ${name}` : `export ${name}=${quote(value)}`));
