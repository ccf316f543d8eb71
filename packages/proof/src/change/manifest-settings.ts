// The parts of manifests that decide what a check runs and accepts. The rest, such as a version or a dependency, is code.

import { normalized, parseIni, parseJson, parseToml, type Table, tableAt } from "../checks/manifest.js";

/** The settings in a file's text, each under the name of the tool that reads it. Undefined if it cannot be parsed. */
export type SettingsReader = (text: string | null) => Promise<Table | undefined> | Table | undefined;

const pick = (table: Table, keys: RegExp): Table =>
  Object.fromEntries(Object.entries(table).filter(([key]) => keys.test(key)));
const unlessEmpty = <Value extends object>(value: Value): Value | undefined =>
  Object.keys(value).length > 0 ? value : undefined;

export const packageJson: SettingsReader = (text) => {
  const manifest = parseJson(text);
  if (!manifest) return undefined;
  return {
    ...pick(manifest, /^(jest|mocha|vitest|ava|tap|c8|nyc|xo|standard|tsd)$/),
    eslint: manifest.eslintConfig ?? manifest.eslintIgnore,
  };
};

export const pyproject: SettingsReader = async (text) => {
  const project = await parseToml(text);
  if (!project) return undefined;
  const tool = tableAt(project, "tool");
  const plugins = tableAt(project, "project", "entry-points").pytest11 ?? tableAt(tool, "poetry", "plugins").pytest11;
  const hatchScripts = Object.values(tableAt(tool, "hatch", "envs")).flatMap((env) => tableAt(env).scripts ?? []);
  return {
    ...pick(tool, /^(coverage|tox|ruff|mypy|(based)?pyright|ty|pylint|flake8|black|isort|poe|taskipy)$/),
    pytest: tool.pytest || plugins ? [tool.pytest, plugins] : undefined,
    pdm: tableAt(tool, "pdm").scripts,
    hatch: unlessEmpty(hatchScripts),
  };
};

export const setupCfg: SettingsReader = (text) => {
  const sections = parseIni(text);
  const tools = ["pytest", "coverage", "tox", "flake8", "mypy", "pylint", "pycodestyle", "isort"];
  return Object.fromEntries(tools.map((tool) => [tool, unlessEmpty(pick(sections, new RegExp(`^(tool:)?${tool}`)))]));
};

export const cargoToml: SettingsReader = async (text) => {
  const manifest = await parseToml(text);
  if (!manifest) return undefined;
  const targets = [manifest.lib, manifest.bin, manifest.example].flat();
  const profiles = ["dev", "test"].map((name) =>
    pick(tableAt(manifest, "profile", name), /^(debug-assertions|overflow-checks|panic)$/),
  );
  const parts = [
    { test: manifest.test, autotests: tableAt(manifest, "package").autotests },
    ...targets.map((target) => pick(tableAt(target), /^(test|doctest|harness)$/)),
    ...profiles,
    pick(tableAt(manifest, "workspace"), /^default-members$/),
  ];
  const entries = parts.flatMap(Object.entries).filter(([, value]) => value !== undefined);
  const lints = [tableAt(manifest, "lints"), tableAt(manifest, "workspace", "lints")].map((table) =>
    pick(table, /^(rust|clippy)$/),
  );
  return { cargo: unlessEmpty(entries), clippy: unlessEmpty(lints.flatMap(Object.entries)) };
};

const mavenPlugin = /surefire|failsafe|checkstyle|spotbugs|pmd|jacoco/;
const mavenKey =
  /^(skip\w*Tests?|skipITs|maven\.test\..*|(surefire|failsafe)\.(?!.*version).*|test|testFailureIgnore|argLine|(excludedG|g)roups|testSourceDirectory|testExcludes|testIncludes|(checkstyle|jacoco)\.skip)$/;

export const pomXml: SettingsReader = async (text) => {
  const { XMLParser } = await import("fast-xml-parser");
  const found: unknown[] = [];
  const visit = (value: unknown): void => {
    const table = tableAt(value);
    if (mavenPlugin.test(String(table.artifactId))) {
      if (table.configuration || table.executions)
        found.push([table.artifactId, table.configuration, table.executions]);
      return;
    }
    for (const [key, inner] of Object.entries(table)) {
      if (mavenKey.test(key)) found.push([key, inner]);
      else visit(inner);
    }
  };
  try {
    visit(new XMLParser({ processEntities: false }).parse(normalized(text ?? "")));
  } catch {
    return undefined;
  }
  return { mvn: unlessEmpty(found) };
};

/** The lines about tests, with the blocks that they open. */
export const gradleBuild: SettingsReader = (text) => {
  const found: string[] = [];
  let depth = 0;
  for (const line of (text ?? "").split("\n").map((line) => line.trim())) {
    const isDependency = /^\w*(implementation|api|only|compile|runtime|processor|classpath)\b/i.test(line);
    if (
      /^(\/\/|\/?\*|$)/.test(line) ||
      (depth <= 0 && (isDependency || !/\btest(ing)?\b|Test\b|checkstyle/.test(line)))
    )
      continue;
    found.push(line);
    depth = Math.max(0, depth + line.split("{").length - line.split("}").length);
  }
  return { gradle: unlessEmpty(found) };
};

export const cmakeLists: SettingsReader = (text) => {
  const commands = (text ?? "").replace(/(?<!\S)#.*/g, "").split(/^(?=[ \t]*\w+[ \t]*\()/m);
  const aboutTests =
    /^(\w{0,40}tests?(_\w{1,40})?|enable_testing) ?\(|^(add_subdirectory|if|option|set|set_property|include) ?\( ?(NOT )?[^ )]*test/i;
  const found = commands
    .map((command) => command.replace(/\s+/g, " ").trim())
    .filter((command) => aboutTests.test(command));
  return { ctest: unlessEmpty(found) };
};

/** Versions of dependencies stand in this file too. */
export const pnpmWorkspace: SettingsReader = (text) => {
  const blocks = normalized(text ?? "").split(/^(?=\w)/m);
  const found = blocks.filter((block) => /^(packages|scriptShell|nodeOptions|enablePrePostScripts):/.test(block));
  return { pnpm: unlessEmpty(found.map((block) => block.trim())) };
};
