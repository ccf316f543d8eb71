import { randomBytes } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openJournal, stateDirFor } from "@espalier/trellis-runtime/internal";
import { startUi, type UiOptions, type UiServer } from "@espalier/ui";
import { CommandError } from "../../command-error.js";
import { print, printNote, reserveStdout } from "../../display/terminal.js";
import { requireDatabase } from "../../project/journals.js";
import type { CommandOptions } from "./command.js";
import { deliveryActions } from "./deliver.js";
import { launchActions } from "./launch.js";
import { describe, memory } from "./project.js";
import { pullingFirst } from "./pull.js";
import { steeringActions } from "./steer.js";

interface UiFlags {
  workflow?: string;
  port?: number;
  host?: string;
  detach?: boolean;
  pull?: boolean;
}

const defaultPorts = Array.from({ length: 20 }, (_, index) => 7420 + index);

const isToken = (text: string): boolean => /^[\w-]{32,}$/.test(text);

/** Nothing that the server starts inherits it. */
function takeGivenToken(): string | undefined {
  const token = process.env.ESPALIER_UI_TOKEN?.trim() || undefined;
  delete process.env.ESPALIER_UI_TOKEN;
  if (token === undefined || isToken(token)) return token;
  throw new CommandError(
    'ESPALIER_UI_TOKEN needs at least 32 letters, digits, "-" or "_". Make one with: openssl rand -hex 24',
  );
}

/** It is kept, so that bookmarks and open tabs outlive the server. */
function projectToken(stateDir: string): string {
  const file = join(stateDir, "ui-token");
  try {
    writeFileSync(file, randomBytes(24).toString("base64url"), { flag: "wx", mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  const token = readFileSync(file, "utf8").trim();
  if (isToken(token)) return token;
  throw new CommandError(`${file} is damaged. Delete it, and a new token is made.`);
}

async function listen(options: UiOptions, ports: readonly number[]): Promise<UiServer> {
  for (const port of ports) {
    try {
      return await startUi({ ...options, port });
    } catch (error) {
      const { code = "" } = error as NodeJS.ErrnoException;
      if (code === "EADDRNOTAVAIL") throw new CommandError(`--host ${options.host} is not an address of this machine.`);
      if (!["EADDRINUSE", "EACCES"].includes(code)) throw error;
    }
  }
  throw new CommandError(`Port ${ports[0]} is taken or not allowed. Choose another with --port, or 0 for any.`);
}

export async function serve({ workflow, port, host, detach, pull }: UiFlags): Promise<number> {
  reserveStdout();
  const givenToken = takeGivenToken();
  if (pull && !detach) throw new CommandError("--pull needs --detach.");
  if (detach) requireDatabase("--detach");
  const described = await describe(workflow);
  const stateDir = stateDirFor(process.cwd());
  mkdirSync(stateDir, { recursive: true, mode: 0o700 });
  const journal = await openJournal(stateDir);
  try {
    const given: CommandOptions = {
      workflow: workflow ?? "trellis",
      journal,
      stateDir,
      toWorkers: detach,
      uncommitted: pull ? "leave" : undefined,
    };
    const commands = { ...launchActions(given), ...steeringActions(given), ...deliveryActions(given) };
    const actions = pull ? pullingFirst(commands, process.cwd()) : commands;
    const options = { ...described, reload: () => describe(workflow), journal, stateDir, actions, memory };
    const server = await listen(
      { ...options, hideApply: pull, host, token: givenToken ?? projectToken(stateDir) },
      port === undefined ? defaultPorts : [port],
    );
    const stopped = new Promise((stop) => {
      for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, stop);
    });
    // A service's output goes to logs that others read.
    print(givenToken ? server.url.replace(givenToken, "$$ESPALIER_UI_TOKEN") : server.url);
    printNote("Open that address, and keep it to yourself: it can start agents. Ctrl-C ends the server; runs go on.");
    await stopped;
    await server.close();
    return 0;
  } finally {
    await journal.close();
  }
}
