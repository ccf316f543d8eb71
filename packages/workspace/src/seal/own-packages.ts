// Where an installed copy of the project itself would be, by the names that its manifests give it.

import { posix } from "node:path";

/** A file or folder whose name matches `name`, in a folder whose path matches `folder`. */
export interface Spot {
  folder: RegExp;
  name: RegExp;
}

const NOT_OWN =
  /(^|\/)(node_modules|vendor|third[-_]party|(__)?(tests?|fixtures?)(__)?|testdata|examples?|templates?|docs?)\//;

const literal = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
const spot = (folder: string, name: string): Spot => ({
  folder: new RegExp(`/${folder}$`),
  name: new RegExp(`^${name}$`, "i"),
});
/** For a name with slashes in it, such as a scoped package's. */
const spotOfPath = (folder: string, path: string, suffix = ""): Spot =>
  spot([folder, ...path.split("/").slice(0, -1).map(literal)].join("/"), literal(posix.basename(path)) + suffix);

export function npmName(text: string): string | undefined {
  try {
    const { name, private: isPrivate } = JSON.parse(text);
    // A private package called "debug" has nothing to do with the published one.
    return typeof name === "string" && (!isPrivate || name.startsWith("@")) ? name : undefined;
  } catch {
    return undefined;
  }
}

const nameIn = (text: string, section: string): string | undefined =>
  new RegExp(`^\\[${section}\\]\\s*$(?:\\n(?!\\[).*)*?\\nname\\s*=\\s*["']?([\\w.-]+)`, "m").exec(text)?.[1];

function pythonSpots(path: string, text: string, files: readonly string[]): Spot[] {
  const folder = posix.join(posix.dirname(path), "/").replace(/^\.\/$/, "");
  const imported = new RegExp(`^${literal(folder)}(?:src/|lib/)?(\\w+)/__init__\\.py$`);
  const declared = path.endsWith(".py")
    ? /\bname\s*=\s*["']([\w.-]+)/.exec(text)?.[1]
    : nameIn(text, "(?:project|tool\\.poetry|metadata)");
  const names = [declared?.replace(/[-.]/g, "_"), ...files.map((file) => imported.exec(file)?.[1])];
  return names.flatMap((name) =>
    name ? spot("((site|dist)-packages|_?vendor(ed)?|extern)(/__pycache__)?", `${name}(\\.py|\\..*\\.(pyc|so))?`) : [],
  );
}

function goSpots(module: string): Spot[] {
  const escaped = module.replace(/[A-Z]/g, (letter) => `!${letter.toLowerCase()}`);
  return [
    spotOfPath("mod", escaped, "@.*"),
    spotOfPath("cache/download", `${escaped}/@v`),
    spotOfPath("vendor", module),
    spot("go/bin", literal(posix.basename(module))),
  ];
}

const crateSpots = (name: string): Spot[] => [
  spot("(registry/(src|cache)/[^/]+|vendor)", `${literal(name)}(-\\d+\\.\\d.*)?`),
  spot("\\.?cargo/bin", literal(name)),
];

const npmSpots = (name: string): Spot[] => [
  spotOfPath("node_modules", name),
  spot("\\.yarn/cache", `${literal(name.replace("/", "-"))}-(npm|file|patch|https?)-.*\\.zip`),
];

const jvmSpots = (name: string): Spot[] => [spot("(\\.m2/repository|files-2\\.1)/.+", literal(name))];

function spotsOfManifest(path: string, read: () => string, files: readonly string[]): Spot[] {
  const file = posix.basename(path);
  const from = (name: string | undefined, spots: (name: string) => Spot | Spot[]): Spot[] =>
    name ? [spots(name)].flat() : [];
  if (file === "package.json") return from(npmName(read()), npmSpots);
  if (file === "composer.json") return from(npmName(read()), (name) => spotOfPath("vendor", name));
  if (/^(pyproject\.toml|setup\.(py|cfg))$/.test(file)) return pythonSpots(path, read(), files);
  if (file === "go.mod") return from(/^module\s+"?([^\s"]+)/m.exec(read())?.[1], goSpots);
  if (file === "Cargo.toml") return from(nameIn(read(), "package"), crateSpots);
  if (file === "pom.xml")
    return from(/<artifactId>\s*([\w.-]+)/.exec(read().replace(/<parent>.*?<\/parent>/s, ""))?.[1], jvmSpots);
  if (/^settings\.gradle(\.kts)?$/.test(file))
    return from(/rootProject\.name\s*=\s*["']([\w.-]+)/.exec(read())?.[1], jvmSpots);
  return from(/^(.+)\.gemspec$/.exec(file)?.[1], (name) => spot("(gems|cache)", `${literal(name)}-\\d+\\.\\d.*`));
}

/** `files` are the project's tracked files. */
export function spotsOfProject(files: readonly string[], read: (path: string) => string): Spot[] {
  const own = files.filter((path) => !NOT_OWN.test(path));
  return own.flatMap((path) => spotsOfManifest(path, () => read(path).replaceAll("\r\n", "\n"), own));
}
