// Finds the ways in which a check would reach the checkout's code from a worktree at another path, where nothing can be
// pointed at the worktree. It reads the user's checkout, and runs none of its code.

import { existsSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { findCheckout } from "../checkout/checkout.js";
import { namesIn, textOf } from "../files.js";
import { Git } from "../git/command.js";
import { foldersUpFrom, isWithin, toText } from "../paths.js";
import { findProgram } from "../process/find-program.js";
import { realPaths, statOf } from "../sandbox/host-files.js";
import type { Environment } from "../sandbox/secrets.js";
import { worktreeAround } from "../worktree/slot.js";
import { mentionsIn, type Places } from "./mentions.js";
import { type Reach, reachOf } from "./reach.js";
import { linksInto } from "./stand-ins.js";
import { placesOf } from "./variables.js";

/** Files that runners and build tools read without being told to. */
const SETTINGS =
  /(^|\/)(conftest\.py|(pytest|tox)\.ini|setup\.cfg|(pyproject|Cargo|\.cargo\/config)\.toml|go\.(mod|work)|CMakeLists\.txt|pom\.xml|[jt]sconfig[^/]*\.json|(?!espalier\.)[^/]+\.config\.\w+|\.mocharc[^/]*)$/;
const SOURCE = /\.([cm]?[jt]sx?|py|rb|php|rs|c|cc|cpp|h|hpp)$/;
const IMPORT = /\b(import|require(_once)?|from|include(_str)?|sys\.path)\b/;
/** A path in a comment does nothing, and one for a container is not this machine's. */
const HARMLESS = /^\s*(#(?!!|include)|\/\/|\*)|\b(docker|podman|kubectl)\b/;
const BUILD_RECORDS = ["CMakeCache.txt", "build.ninja", "config.status"];
const VERSION_FILES = [
  ...["python", "ruby", "node", "java", "go"].map((tool) => `.${tool}-version`),
  ...["rust-toolchain", "rust-toolchain.toml"],
];

interface Search extends Reach {
  dir: string;
  env: Environment;
  places: Places;
  /** Whether a text names something that the checkout has, and that is not Espalier's state. */
  namesCheckout(text: string): boolean;
  /** Unknown until there is a worktree. */
  stateDir?: string;
  isState(path: string): boolean;
}

async function inProjectFiles({ files, places, namesCheckout, stateDir, isState }: Search): Promise<string[]> {
  const args = ["grep", "-zIF", "--no-line-number", "--no-column", "--no-color", "-e", places.checkout];
  const printed = await new Git(places.checkout).text(stateDir ? [...args, "--untracked"] : args).catch(() => "");
  const found = printed
    .split("\n")
    .map((line) => line.split("\0"))
    .filter(([file = ""]) => !isState(join(places.checkout, file)));
  const read = found.filter(
    ([file = "", line = ""]) => SETTINGS.test(file) || (SOURCE.test(file) && IMPORT.test(line)),
  );
  const run = [...files]
    .filter(([file]) => isWithin(places.checkout, file))
    .flatMap(([file, text]) => text.split("\n").map((line) => [relative(places.checkout, file), line]));
  return [...read, ...run]
    .filter(([, line = ""]) => !HARMLESS.test(line) && namesCheckout(line))
    .map(([file]) => `${file} holds the checkout's path. Make that path relative.`);
}

function inOtherPlaces({ paths, words, env, dir, places, namesCheckout }: Search): string[] {
  const programs = words.flatMap((word) => findProgram(word, { cwd: dir, path: env.PATH }) ?? []);
  return realPaths([...paths, ...programs])
    .filter((path) => !isWithin(places.checkout, path))
    .flatMap((path) => {
      if (BUILD_RECORDS.some((name) => namesCheckout(textOf(join(path, name)))))
        return `The build folder ${path} is configured for the checkout. Use a build folder inside the checkout, which git ignores.`;
      const lines = textOf(path).split("\n");
      // pnpm's launcher for a linked package names it from the launcher's own folder.
      const resolved = lines.map((line) => line.replaceAll("$basedir", dirname(path)));
      return resolved.some((line) => !HARMLESS.test(line) && namesCheckout(line))
        ? `${path} leads to the checkout. Let the check name the project's own files, by a relative path.`
        : [];
    });
}

/** Meson keeps the path of the sources in binary files, which cannot be rewritten. */
function inMesonFolders({ words, paths, dir, places }: Search): string[] {
  if (!words.some((word) => /^(meson|ninja)$/.test(word)) || words.includes("--wipe")) return [];
  return [dir, ...paths]
    .filter((path) => isWithin(places.checkout, path) && existsSync(join(path, "meson-private")))
    .map((path) => `Meson configured ${path} for the checkout. Start the check with: meson setup --wipe FOLDER &&`);
}

/** The files of editable installs that name the checkout, in the environments outside it that a check may use. */
function editableInstalls({ paths, env, places, namesCheckout }: Search): string[] {
  const inside = (folder: string): string[] => namesIn(folder).map((name) => join(folder, name));
  const { home, checkout } = places;
  const prefixes = [
    ...[...(env.PATH?.split(":") ?? []), ...paths.map(dirname)].map(dirname),
    ...[env.VIRTUAL_ENV ?? "", env.UV_PROJECT_ENVIRONMENT ?? "", join(home, ".local")],
    ...[join(env.PYENV_ROOT ?? join(home, ".pyenv"), "versions"), join(home, "Library/Python")].flatMap(inside),
    ...[".cache", "Library/Caches"].flatMap((cache) => inside(join(home, cache, "pypoetry/virtualenvs"))),
  ];
  return realPaths(prefixes)
    .filter((prefix) => !isWithin(checkout, prefix))
    .flatMap((prefix) => inside(join(prefix, "lib")).filter((path) => basename(path).startsWith("python")))
    .flatMap((lib) => ["site-packages", "dist-packages"].flatMap((name) => inside(join(lib, name))))
    .filter((file) => /(\.pth|editable[^/]*\.py)$/.test(file) && namesCheckout(textOf(file)));
}

/** Editable installs are moved through PYTHONPATH, so a check must not drop that variable. */
function inPython(search: Search): string[] {
  const lines = [...search.files.values()].flatMap((text) => text.split("\n")).filter((line) => !HARMLESS.test(line));
  const drops = /\bpython[\d.]* +-[a-zA-Z]*[IE]|\benv +(-i|-u +PYTHONPATH)|\bunset +PYTHONPATH/;
  const replaces = (line: string): boolean => /\bPYTHONPATH *:?=/.test(line) && !/\$[{(]?PYTHONPATH/.test(line);
  const line = [...search.commands, ...lines].find((one) => drops.test(one)) ?? lines.find(replaces);
  const [install] = line === undefined ? [] : editableInstalls(search);
  if (!install) return [];
  return [
    `${install} installs the checkout, and ${JSON.stringify(line?.trim().slice(0, 200))} drops the PYTHONPATH that ` +
      "leads Python to a run's code. Keep that variable, as in PYTHONPATH=src:$PYTHONPATH, or use a .venv in the checkout.",
  ];
}

/** Node resolves the imports of a linked package from where that package really is. */
function inLinkedPackages({ dir, places: { checkout } }: Search): string[] {
  const packagesIn = (folder: string): string[] =>
    namesIn(folder).flatMap((name) => (name.startsWith("@") ? packagesIn(join(folder, name)) : join(folder, name)));
  const modulesAbove = (folder: string): string[] => foldersUpFrom(folder).map((one) => join(one, "node_modules"));
  const own = modulesAbove(dir).filter((folder) => isWithin(checkout, folder));
  const linked = realPaths(own.flatMap(packagesIn)).filter(
    (path) => !isWithin(checkout, path) && !path.includes("/node_modules/"),
  );
  return linked.flatMap((folder) => {
    const manifest = textOf(join(folder, "package.json"));
    return modulesAbove(folder)
      .flatMap((modules) => linksInto(checkout, modules))
      .filter(([name, real]) => manifest.includes(`"${name}"`) && !real.includes("/node_modules/"))
      .map(
        ([name]) =>
          `The linked package ${folder} imports ${name} from the checkout. Install a copy of it: npm install --install-links`,
      );
  });
}

/** A version manager searches the folders above a worktree, and the state folder's are among them. */
function aboveState({ dir, stateDir }: Search): string[] {
  if (!stateDir) return [];
  const find = (from: string, name: string): string | undefined =>
    foldersUpFrom(from)
      .map((folder) => join(folder, name))
      .find((path) => statOf(path)?.isFile());
  return VERSION_FILES.flatMap((name) => (find(dir, name) ? [] : (find(stateDir, name) ?? []))).map(
    (file) =>
      `${file} would choose a version in a run, and does not in the checkout. Give the project its own ${basename(file)}.`,
  );
}

/**
 * Tells why the shell `commands` would not test a worktree's code where the worktree cannot be shown at the checkout's
 * path. Each sentence names a cause and its fix. `cwd` is the run's folder, in the checkout or in a worktree.
 */
export async function findCheckoutUses(options: {
  cwd: string;
  commands: readonly string[];
  env?: Environment;
}): Promise<string[]> {
  const { cwd, commands, env = process.env } = options;
  const record = worktreeAround(cwd)?.record;
  const checkout = record?.checkout ?? (await findCheckout(cwd));
  if (!checkout) return [];
  const dir = record ? join(checkout, toText(record.prefix)) : (realPaths([resolve(cwd)])[0] ?? cwd);
  const stateDir = record?.stateDir;
  const places = placesOf(checkout, env);
  const isState = (path: string): boolean =>
    stateDir !== undefined && isWithin(stateDir, path) && isWithin(checkout, stateDir);
  const namesCheckout = (text: string): boolean =>
    mentionsIn(text, places).some(({ path }) => !isState(path) && existsSync(dirname(path)));
  const reach = reachOf(commands, { dir, checkout, env: { ...env, HOME: places.home } });
  const search = { ...reach, dir, env, places, namesCheckout, stateDir, isState };
  const found = [
    ...(await inProjectFiles(search)),
    ...[inOtherPlaces, inMesonFolders, inPython, inLinkedPackages, aboveState].flatMap((find) => find(search)),
  ];
  return [...new Set(found)];
}
