import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** The user's settings that decide which files git sees, and how their bytes become blobs. */
export interface FileRules {
  /** Keys of the `core` section. */
  core: Record<string, string>;
  /** The bytes of the user's ignore rules, weakest first. */
  excludes: string;
  globalAttributes: string;
  localAttributes: string;
  /** Absent if the user has no filter. */
  filters?: {
    /** Which LFS files are stored as pointers. Absent if Git LFS is not set up. */
    lfs?: "all" | "unchanged";
    /** The names of the other filters that have such a program. */
    clean: string[];
    smudge: string[];
  };
}

export type Config = Record<string, Record<string, string>>;

/** Writes a git folder directly. `git init` would take templates and defaults from the user's settings. */
export function writeGitFolder(
  folder: string,
  options: { objectFormat: string; config: Config; rules?: FileRules; files?: Record<string, string> },
): void {
  const { objectFormat, config, rules } = options;
  const sha1 = objectFormat === "sha1";
  const ruleConfig = rules && {
    ...rules.core,
    safecrlf: "false",
    excludesFile: "/dev/null",
    attributesFile: join(folder, "info/global-attributes"),
  };
  const files = {
    HEAD: "ref: refs/heads/none\n",
    ...(rules && {
      "info/exclude": rules.excludes,
      "info/attributes": rules.localAttributes,
      "info/global-attributes": rules.globalAttributes,
    }),
    ...options.files,
  };
  for (const name of ["refs", "objects"]) mkdirSync(join(folder, name), { recursive: true });
  for (const [name, bytes] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), bytes, "latin1");
  }
  const sections: Config = {
    ...config,
    core: { repositoryformatversion: sha1 ? "0" : "1", ...ruleConfig, ...config.core },
    gc: { auto: "0" },
    ...(!sha1 && { extensions: { objectformat: objectFormat } }),
  };
  writeFileSync(join(folder, "config"), formatConfig(sections));
}

/** Quotes as git reads it, both in a config file and in a list of object folders. */
export function quoted(text: string): string {
  return `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}

function formatConfig(config: Config): string {
  return Object.entries(config)
    .flatMap(([section, values]) => [
      `[${section}]\n`,
      ...Object.entries(values).map(([key, value]) => `\t${key} = ${quoted(value)}\n`),
    ])
    .join("");
}
