// Finds the file of a Rust module by following `mod name;` from the root of its crate.

import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { OnHost } from "./places.js";

const DECLARATION = /(?:#\[path ?= ?"([^"\n]{1,256})"\][^;{}]{0,200}?)?\bmod +(?:r#)?(\w+) *;/g;

export class RustModules {
  private readonly declared = new Map<string, Map<string, string | undefined>>();
  private readonly exists = new Map<string, boolean>();

  constructor(private readonly onHost: OnHost = (path) => path) {}

  /** The file that holds a test, and the part of the test's path that lies within that file. */
  locate(root: string, path: readonly string[]): { file: string; titles: string[] } {
    let [file, folder, start] = [root, dirname(root), 0];
    for (const [at, part] of path.slice(0, -1).entries()) {
      const name = part.replace(/^r#/, "");
      const modules = this.modulesIn(file);
      const given = modules.get(name);
      const candidates = given
        ? [join(dirname(file), given)]
        : [join(folder, `${name}.rs`), join(folder, name, "mod.rs")];
      const next = modules.has(name) ? candidates.find((candidate) => this.isThere(candidate)) : undefined;
      folder = next && given ? dirname(next) : join(folder, name);
      if (next) [file, start] = [next, at + 1];
    }
    return { file, titles: path.slice(start) };
  }

  private isThere(file: string): boolean {
    if (!this.exists.has(file)) this.exists.set(file, existsSync(this.onHost(file)));
    return this.exists.get(file) === true;
  }

  /** The modules that a file declares without a body, each with its `#[path]` if it has one. */
  private modulesIn(file: string): Map<string, string | undefined> {
    let modules = this.declared.get(file);
    if (!modules) {
      const text = this.isThere(file) ? readFileSync(this.onHost(file), "utf8") : "";
      modules = new Map(Array.from(text.matchAll(DECLARATION), ([, path, name = ""]) => [name, path]));
      this.declared.set(file, modules);
    }
    return modules;
  }
}
