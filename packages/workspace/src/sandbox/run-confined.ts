import { existsSync, realpathSync } from "node:fs";
import { mkdir, open, readFile, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { WorkspaceError } from "../errors.js";
import { removeTree } from "../files.js";
import { isWithin } from "../paths.js";
import { findProgram } from "../process/find-program.js";
import { commandNotFound, launchProcess, missingFolder, runProcess } from "../process/run-process.js";
import { worktreeEnvironment } from "../relocation/variables.js";
import type { ConfinedProcessOptions, ProcessOptions, ProcessResult, View } from "../types.js";
import { worktreeAround } from "../worktree/slot.js";
import { BUBBLEWRAP_MISSING, bindArguments, bubblewrapArguments, explainBubblewrapFailure } from "./bubblewrap.js";
import { commandEnvironment, withPrivateTemp } from "./environment.js";
import { realPaths } from "./host-files.js";
import { findBubblewrap } from "./overlays.js";
import { type Policy, resolvePolicy } from "./policy.js";
import { closedMacPorts, type PortRelay, relayPorts } from "./ports.js";
import { preparePrivateTmp } from "./private-tmp.js";
import { copyRegistrySettings } from "./registry-settings.js";
import { makeScratch, scratchRoot } from "./scratch.js";
import { seatbeltProfile } from "./seatbelt.js";
import type { Environment } from "./secrets.js";
import { type Bind, planView, type ViewPlan, withMounts } from "./view.js";

const SANDBOX_EXEC = "/usr/bin/sandbox-exec";
const MAX_SETUP_ATTEMPTS = 5;
/** How bubblewrap reports a command that SIGKILL or SIGTERM ended. */
const SIGNAL_EXITS: readonly (number | null)[] = [137, 143];

interface Job {
  options: ProcessOptions & { env: Environment };
  /** Looks at the machine afresh on each call. */
  policy(binds: readonly Bind[]): Policy;
  view: ViewPlan;
  scratch: string;
}

/**
 * `runProcess` inside bubblewrap on Linux, or Seatbelt on macOS. If the sandbox cannot be set up it rejects with
 * `sandbox_unavailable`, and the command has not run.
 *
 * Secrets are removed from the environment, except with `credentials: true`, or when `confinement` is false and the
 * caller gives `env`.
 */
export async function runConfined({ confinement, ...options }: ConfinedProcessOptions): Promise<ProcessResult> {
  const cwd = realFolder(options.cwd, options.command);
  const given = commandEnvironment({ confinement, env: options.env }, process.env);
  if (confinement === false) return runProcess({ ...options, env: worktreeEnvironment(cwd, given) });

  const writable = confinement.writable.map((folder) => realFolder(resolve(cwd, folder), options.command));
  const ownPath = confinement.checkout || (confinement.credentials && namesCheckout(cwd, options));
  const isAgent = confinement.credentials || confinement.agent;
  const view = await planView(cwd, given, { ownPath, program: isAgent ? options : undefined, kept: writable });
  const env = view.dir === cwd ? worktreeEnvironment(cwd, given) : given;
  if (!view.ignored && !findProgram(options.command, { cwd, path: env.PATH })) throw commandNotFound(options.command);
  const scratch = await makeScratch();
  const { network, ports = [] } = confinement;
  let relay: PortRelay | undefined;
  try {
    if (process.platform === "linux" && !network) relay = await relayPorts(ports, join(scratch, "ports"));
    const temp = join(scratch, "tmp");
    const variables = {
      ...(await withWritableFolders(env, { view, temp })),
      ...(!confinement.network && view.offline),
      ...(confinement.credentials ? {} : await copyRegistrySettings(env, temp, confinement)),
    };
    const granted = { ...confinement, writable: [...writable, temp, ...(relay ? [relay.folder] : [])] };
    const job = {
      options: { ...options, ...relay?.wrap(options), cwd, env: variables },
      policy: (binds: readonly Bind[]) => resolvePolicy({ ...options, confinement: granted, cwd, env, view, binds }),
      view,
      scratch,
    };
    if (process.platform === "linux") return await runInBubblewrap(job);
    if (process.platform === "darwin") return await runInSeatbelt(job, network ? [] : await closedMacPorts(ports));
    throw unavailable(`There is no sandbox for ${process.platform}. Use Linux, WSL 2 or macOS.`);
  } finally {
    await relay?.close();
    await removeTree(scratch);
  }
}

/**
 * Runs a program that confines its own commands, with the mounts of `viewOf` and no other limit. Its writes in the `keep`
 * paths reach the host, and it cannot write in the `readOnly` ones. Where there are no mounts, it is `runProcess`.
 *
 * `view` is the one that the program was set up for. It may have the worktree's own paths, and fewer `disposable` folders.
 * `searchPath` is the PATH that it gives its commands.
 */
export async function runInView({
  keep = [],
  readOnly = [],
  view: chosen,
  searchPath,
  ...options
}: ProcessOptions & {
  keep?: readonly string[];
  readOnly?: readonly string[];
  view?: View;
  searchPath?: string;
}): Promise<ProcessResult> {
  const [cwd, env] = [realFolder(options.cwd, options.command), options.env ?? process.env];
  const kept = realPaths([...keep, ...readOnly]);
  const told = { root: chosen?.root, promised: chosen?.disposable };
  const view = { ...(await planView(cwd, env, { program: options, kept, searchPath, ...told })), ...chosen };
  if (!view.worktree && view.disposable.length > 0) throw unavailable(`The lease of ${cwd} has ended.`);
  if (!view.worktree) return runProcess({ ...options, env: worktreeEnvironment(cwd, env) });
  const own = [
    ...realPaths([...keep, view.worktree.slot.history]).map((path) => ({ source: path, path })),
    ...realPaths(readOnly).map((path) => ({ source: path, path, readOnly: true })),
  ];
  return withMounts(view, ({ binds, around, launchers }) => {
    const mounts = [...binds, ...own].sort((a, b) => a.path.length - b.path.length).flatMap(bindArguments);
    const inner = ["--dev-bind", "/", "/", ...mounts, "--die-with-parent", "--chdir", view.dir];
    const args = around([...inner, "--", options.command, ...(options.args ?? [])]);
    return launchProcess({ ...options, command: requireBubblewrap(), args }, { launchers });
  });
}

function realFolder(folder: string, command: string): string {
  if (!existsSync(folder)) throw missingFolder(command, folder);
  return realpathSync.native(folder);
}

/** A program that lives in the checkout must be the user's own, and not the copy that a task may have changed. */
function namesCheckout(cwd: string, { command, args = [] }: ProcessOptions): boolean {
  const checkout = worktreeAround(cwd)?.record.checkout;
  return checkout !== undefined && [command, ...args].some((text) => text.includes(`${checkout}/`));
}

/** Under overlays, tools write where they always do. Otherwise they are sent to `temp`. */
export async function withWritableFolders(
  env: Environment,
  { view, temp }: { view: View; temp: string },
): Promise<Environment> {
  const isDisposable = (path: string): boolean =>
    realPaths([path]).some((real) => [...view.disposable, view.root].some((folder) => isWithin(folder, real)));
  const home = env.HOME ?? homedir();
  if (view.disposable.length === 0 || ![home, join(home, ".cache")].some(isDisposable))
    return withPrivateTemp(env, temp);
  await mkdir(temp, { recursive: true });
  const hasTemp = isDisposable(env.TMPDIR ?? "/tmp") && !isWithin(scratchRoot(), env.TMPDIR ?? "/tmp");
  return { ...env, npm_config_update_notifier: "false", ...(!hasTemp && { TMPDIR: temp }) };
}

function requireBubblewrap(): string {
  const bwrap = findBubblewrap();
  if (!bwrap) throw unavailable(BUBBLEWRAP_MISSING);
  return bwrap;
}

async function runInBubblewrap({ options, policy: currentPolicy, view, scratch }: Job): Promise<ProcessResult> {
  const bwrap = requireBubblewrap();
  const emptyFile = join(scratch, "empty");
  const statusFile = join(scratch, "status");
  await writeFile(emptyFile, "");
  const given = [options.command, ...(options.args ?? []), ...Object.values(options.env).map((value) => value ?? "")];
  const mentions = [...given, ...realPaths([options.command, ...(options.env.PATH ?? "").split(":")])];

  for (let attempt = 1; ; attempt++) {
    const { result, listed } = await withMounts(view, async ({ binds, around, launchers }) => {
      const policy = currentPolicy(binds);
      const tmp = await preparePrivateTmp(join(scratch, `root-${attempt}`), { policy, mentions });
      const args = around([
        ...bubblewrapArguments(policy, { emptyFile, tmp }),
        ...["--json-status-fd", "3", "--", options.command, ...(options.args ?? [])],
      ]);
      const status = await open(statusFile, "w");
      const launch = { statusFd: status.fd, launchers, scratch };
      const result = await launchProcess({ ...options, command: bwrap, args }, launch).finally(() => status.close());
      return { result, listed: [...policy.hiddenFiles, ...policy.hiddenFolders, ...(tmp?.mounts ?? [])] };
    });
    if (options.signal?.aborted) return SIGNAL_EXITS.includes(result.exitCode) ? { ...result, exitCode: null } : result;
    // bubblewrap reports an exit code only for a command that it started.
    if (result.exitCode !== 1 || (await readFile(statusFile, "utf8")).includes('"exit-code"')) return result;
    if (result.stderr.includes("bwrap: execvp")) throw commandNotFound(options.command);

    // A socket or a temporary folder that goes between the listing and the mount makes the mount fail.
    const raced = listed.some((path) => result.stderr.includes(path) || !existsSync(path));
    if (raced && attempt < MAX_SETUP_ATTEMPTS) continue;
    const rule = await readFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "utf8").catch(() => "");
    throw unavailable(explainBubblewrapFailure(result.stderr, { appArmorRestricts: rule.trim() === "1" }));
  }
}

async function runInSeatbelt({ options, policy, scratch }: Job, closedPorts: number[]): Promise<ProcessResult> {
  if (!existsSync(SANDBOX_EXEC)) throw unavailable(`${SANDBOX_EXEC} is missing. Use a Linux virtual machine.`);
  const profile = seatbeltProfile(policy([]), closedPorts);
  const args = ["-p", profile, "--", options.command, ...(options.args ?? [])];
  const result = await launchProcess({ ...options, command: SANDBOX_EXEC, args }, { scratch });
  if (result.exitCode !== 0 && result.output.startsWith("sandbox-exec: ")) {
    throw unavailable(`Seatbelt could not start a sandbox (${result.output.trim()}). Run outside any other sandbox.`);
  }
  return result;
}

function unavailable(problem: string): WorkspaceError {
  return new WorkspaceError("sandbox_unavailable", problem);
}
