// What a sealed command still needs outside the system's own folders: programs, installed packages and their settings.

import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { foldersUpFrom } from "../paths.js";
import { findProgram } from "../process/find-program.js";
import { INSTALLED_IN_CACHE } from "../sandbox/environment.js";
import { homes, presentCredentials, realPaths, statOf } from "../sandbox/host-files.js";
import { installationOf, linksIn } from "../sandbox/private-paths.js";
import type { Environment } from "../sandbox/secrets.js";

const IN_HOME = [
  ...[".pyenv", ".nvm", ".volta", ".fnm", ".asdf", ".rbenv", ".rvm", ".gem", ".sdkman", ".jenv", ".bun/bin"],
  ...[".rustup", ".cargo", "go/pkg/mod", ".m2", ".gradle", ".nuget/packages", ".virtualenvs", ".conda/envs"],
  ...[".local/lib", ".local/pipx", ".gitconfig"],
];
const IN_DATA_HOME = ["uv", "mise", "fnm", "pnpm", "pipx", "virtualenvs", "pypoetry", "pdm", "hatch", "gem"];
const IN_CONFIG_HOME = ["git/config", "git/ignore", "go/env", "pip", "uv", "mise", "pypoetry/config.toml"];
const IN_SYSTEM = ["/var/lib/gems", "/var/lib/snapd", "/var/lib/dpkg", "/var/cache/fontconfig"];
/** Version managers look for these in every folder above the project. */
const VERSION_FILES = [".tool-versions", ".python-version", ".nvmrc", ".node-version", ".ruby-version", "mise.toml"];
const VARIABLES = [
  ...["JAVA_HOME", "GOROOT", "GOMODCACHE", "CARGO_HOME", "RUSTUP_HOME", "GRADLE_USER_HOME", "PYENV_ROOT", "NVM_DIR"],
  ...[
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "UV_PROJECT_ENVIRONMENT",
    "PNPM_HOME",
    "COREPACK_HOME",
    "GEM_HOME",
    "ANDROID_HOME",
  ],
  ...["PLAYWRIGHT_BROWSERS_PATH", "LD_LIBRARY_PATH", "NODE_PATH", "PYTHONPATH", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"],
];

/** All that a program, or a folder of programs, needs around it. A home folder is no installation, whatever it holds. */
function surroundingsOf(path: string, env: Environment): string {
  const found = /^\/opt\/[^/]+/.exec(path)?.[0] ?? (basename(path) === "shims" ? dirname(path) : installationOf(path));
  return !found || homes(env).some((home) => [home, join(home, ".local")].includes(found)) ? path : found;
}

function installationsOf(programs: readonly string[], env: Environment): string[] {
  const named = programs.filter((path) => isAbsolute(path) && statOf(path)).map((path) => resolve(path));
  return [...named, ...realPaths([...named, ...realPaths(named).flatMap(linksIn)])].map((path) =>
    surroundingsOf(path, env),
  );
}

const listIn = (value = ""): string[] => value.split(":").filter((path) => isAbsolute(path));

/** `dependencies` are the project's dependency folders. A virtual environment among them leads to its Python. */
export function toolchainPaths(
  env: Environment,
  { root, dependencies }: { root: string; dependencies: readonly string[] },
): string[] {
  const home = env.HOME ?? homedir();
  const below = (folder: string, names: readonly string[]): string[] => names.map((name) => join(folder, name));
  const pythons = dependencies.map((folder) => join(folder, "bin", "python"));
  return [
    ...installationsOf([...listIn(env.PATH), process.execPath, ...pythons], env),
    ...below(home, IN_HOME),
    ...below(env.XDG_DATA_HOME ?? join(home, ".local", "share"), IN_DATA_HOME),
    ...below(env.XDG_CONFIG_HOME ?? join(home, ".config"), IN_CONFIG_HOME),
    ...below(env.XDG_CACHE_HOME ?? join(home, ".cache"), INSTALLED_IN_CACHE),
    ...listIn(env.GOPATH).map((folder) => join(folder, "pkg", "mod")),
    ...VARIABLES.flatMap((name) => listIn(env[name])),
    ...foldersUpFrom(dirname(root)).flatMap((folder) => below(folder, VERSION_FILES)),
    ...IN_SYSTEM,
    ...realPaths(["/etc/resolv.conf"]),
  ];
}

/** The programs on a command's PATH that are not on this process's, which `toolchainPaths` has. */
export function furtherPrograms(path: string | undefined, env: Environment): string[] {
  const known = listIn(process.env.PATH);
  return installationsOf(
    listIn(path).filter((entry) => !known.includes(entry)),
    env,
  );
}

/** What an agent's own program needs: itself, its login, and the files that its arguments and variables name. */
export function programPaths(
  { command, args = [] }: { command: string; args?: readonly string[] },
  env: Environment,
): string[] {
  const words = [findProgram(command, { path: env.PATH }), ...args.map((arg) => arg.replace(/^--?[\w-]+=/, ""))];
  const isFile = (path: string | undefined): path is string =>
    Boolean(path && isAbsolute(path) && statOf(path)?.isFile());
  const scripts = words.filter(isFile);
  const imports = realPaths(scripts).flatMap((script) => foldersUpFrom(dirname(script)));
  return [
    ...installationsOf(scripts, env),
    ...imports.flatMap((folder) => ["node_modules", "package.json"].map((name) => join(folder, name))),
    ...Object.values(env).filter(isFile),
    ...presentCredentials(env),
  ];
}
