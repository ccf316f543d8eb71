import { existsSync, realpathSync } from "node:fs";
import { open, readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { WorkspaceError } from "../errors.js";
import { removeTree } from "../files.js";
import { findProgram } from "../process/find-program.js";
import { commandNotFound, launchProcess, missingFolder, runProcess } from "../process/run-process.js";
import type { ConfinedProcessOptions, ProcessOptions, ProcessResult } from "../types.js";
import { worktreeEnvironment } from "../worktree/environment.js";
import { BUBBLEWRAP_MISSING, bubblewrapArguments, explainBubblewrapFailure } from "./bubblewrap.js";
import { commandEnvironment, withPrivateTemp } from "./environment.js";
import { realPaths } from "./host-files.js";
import { type Policy, resolvePolicy } from "./policy.js";
import { preparePrivateTmp } from "./private-tmp.js";
import { copyRegistrySettings } from "./registry-settings.js";
import { makeScratch } from "./scratch.js";
import { seatbeltProfile } from "./seatbelt.js";
import type { Environment } from "./secrets.js";

const SANDBOX_EXEC = "/usr/bin/sandbox-exec";
const MAX_SETUP_ATTEMPTS = 5;
/** How bubblewrap reports a command that SIGKILL or SIGTERM ended. */
const SIGNAL_EXITS: readonly (number | null)[] = [137, 143];

interface Job {
  options: ProcessOptions & { env: Environment };
  /** Looks at the machine afresh on each call. */
  policy(): Policy;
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
  const real = (folder: string): string => {
    if (!existsSync(folder)) throw missingFolder(options.command, folder);
    return realpathSync.native(folder);
  };
  const cwd = real(options.cwd);
  const env = worktreeEnvironment(cwd, commandEnvironment({ confinement, env: options.env }, process.env));
  if (confinement === false) return runProcess({ ...options, env });

  const writable = confinement.writable.map((folder) => real(resolve(cwd, folder)));
  if (!findProgram(options.command, { cwd, path: env.PATH })) throw commandNotFound(options.command);
  const scratch = await makeScratch();
  try {
    const temp = join(scratch, "tmp");
    const withTemp = await withPrivateTemp(env, temp);
    const registries = confinement.credentials ? {} : await copyRegistrySettings(env, temp, confinement);
    const granted = { ...confinement, writable: [...writable, temp] };
    const job = {
      options: { ...options, cwd, env: { ...withTemp, ...registries } },
      policy: () => resolvePolicy({ confinement: granted, cwd, env, command: options.command, args: options.args }),
      scratch,
    };
    if (process.platform === "linux") return await runInBubblewrap(job);
    if (process.platform === "darwin") return await runInSeatbelt(job);
    throw unavailable(`There is no sandbox for ${process.platform}. Use Linux, WSL 2 or macOS.`);
  } finally {
    await removeTree(scratch);
  }
}

async function runInBubblewrap({ options, policy: currentPolicy, scratch }: Job): Promise<ProcessResult> {
  const bwrap = findProgram("bwrap", { cwd: "/", path: process.env.PATH });
  if (!bwrap) throw unavailable(BUBBLEWRAP_MISSING);
  const emptyFile = join(scratch, "empty");
  const statusFile = join(scratch, "status");
  await writeFile(emptyFile, "");
  const given = [options.command, ...(options.args ?? []), ...Object.values(options.env).map((value) => value ?? "")];
  const mentions = [...given, ...realPaths([options.command, ...(options.env.PATH ?? "").split(":")])];

  for (let attempt = 1; ; attempt++) {
    const policy = currentPolicy();
    const tmp = await preparePrivateTmp(join(scratch, `root-${attempt}`), { policy, mentions });
    const args = [
      ...bubblewrapArguments(policy, { emptyFile, tmp }),
      ...["--json-status-fd", "3", "--", options.command, ...(options.args ?? [])],
    ];
    const status = await open(statusFile, "w");
    const launch = { statusFd: status.fd, supervisor: true, scratch };
    const result = await launchProcess({ ...options, command: bwrap, args }, launch).finally(() => status.close());
    if (options.signal?.aborted) return SIGNAL_EXITS.includes(result.exitCode) ? { ...result, exitCode: null } : result;
    // bubblewrap reports an exit code only for a command that it started.
    if (result.exitCode !== 1 || (await readFile(statusFile, "utf8")).includes('"exit-code"')) return result;
    if (result.stderr.includes("bwrap: execvp")) throw commandNotFound(options.command);

    // A socket or a temporary folder that goes between the listing and the mount makes the mount fail.
    const listed = [...policy.hiddenFiles, ...policy.hiddenFolders, ...(tmp?.mounts ?? [])];
    const raced = listed.some((path) => result.stderr.includes(path) || !existsSync(path));
    if (raced && attempt < MAX_SETUP_ATTEMPTS) continue;
    const rule = await readFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "utf8").catch(() => "");
    throw unavailable(explainBubblewrapFailure(result.stderr, { appArmorRestricts: rule.trim() === "1" }));
  }
}

async function runInSeatbelt({ options, policy, scratch }: Job): Promise<ProcessResult> {
  if (!existsSync(SANDBOX_EXEC)) throw unavailable(`${SANDBOX_EXEC} is missing. Use a Linux virtual machine.`);
  const profile = seatbeltProfile(policy());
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
