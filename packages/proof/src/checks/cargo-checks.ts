// The tests of a Cargo package or workspace, and Clippy where the project uses it.

import { mentionsOf } from "./declared-tools.js";
import { parseToml, tableAt } from "./manifest.js";
import type { Finder } from "./project.js";

/** Only the default features are built, since the crates behind the others may not have been downloaded. */
export const cargoChecks: Finder = async (project) => {
  const manifest = await parseToml(await project.read("Cargo.toml"));
  const scope = manifest?.workspace ? " --workspace" : "";
  const test = { run: `cargo test${scope}`, kind: "test" as const, source: "Cargo.toml" };
  const mentions = await mentionsOf(project, /^clippy$|\/clippy-(check|action)@/);
  const hasLints = [manifest, manifest?.workspace].some((table) => tableAt(table, "lints").clippy);
  const source =
    mentions[0]?.source ?? ["clippy.toml", ".clippy.toml"].find(project.has) ?? (hasLints ? "Cargo.toml" : undefined);
  if (!source) return [test];
  const args = mentions.flatMap((mention) => mention.args).join(" ");
  const targets = ["--all-targets", "--tests"].find((flag) => args.includes(flag));
  const denies = /(-D ?|--deny[ =])warnings/.test((await project.read(source)) ?? "");
  const run = `cargo clippy${scope}${targets ? ` ${targets}` : ""}${denies ? " -- -D warnings" : ""}`;
  return [test, { run, kind: "lint", source }];
};
