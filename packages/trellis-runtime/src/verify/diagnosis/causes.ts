// Decides whether a run's limits are why a check fails. Words in the output are not enough: the machine must have the
// very thing that the check was denied.

import { posix } from "node:path";
import type { SandboxSetting } from "@espalier/tool-context";
import {
  connectionLog,
  hostsIn,
  linesWith,
  NO_FILE,
  NO_RESOLVER,
  NO_VALUE,
  NO_VARIABLE,
  NOT_PERMITTED,
  pathsIn,
  portsIn,
  READ_ONLY,
  REFUSED,
  type Symptom,
  UNKNOWN_HOST,
} from "./symptoms.js";

/** What the machine has outside the sandbox. It holds no variable's value. */
export interface HostFacts {
  platform: string;
  /** The run's folder in the checkout. Other relative paths start there. */
  dir: string;
  sandbox: SandboxSetting;
  listening: readonly number[];
  /** Whether it has a network beside loopback. */
  online: boolean;
  /** Of the hosts that the symptoms name, those that it can find. */
  knownHosts: readonly string[];
  /** Of the paths that the symptoms name, those that the user can write, and those that the sandbox hides. */
  writable: readonly string[];
  hidden: readonly string[];
  withheldFiles: readonly string[];
  variables: readonly Variable[];
}

export interface Variable {
  name: string;
  /** Whether commands lack it. */
  withheld: boolean;
  /** The withheld file that sets it, where the environment does not. */
  file?: string;
  /** The ports of this machine that its value names. */
  ports: readonly number[];
}

export type Need =
  | { kind: "network" }
  | { kind: "port"; port: number }
  | { kind: "variable"; name: string }
  | { kind: "file"; path: string; variable?: string }
  | { kind: "read_only" | "hidden"; path: string };

/** `line` is the output that shows it. Without one, the test only mentions the thing, and may fail for another reason. */
export type Cause = Need & { line?: string };

/** MySQL, Postgres, RabbitMQ, Redis, Kafka, Elasticsearch, memcached and MongoDB, whose clients need not be told a port. */
const USUAL_PORTS = [3306, 5432, 5672, 6379, 9092, 9200, 11211, 27017];

const wordsIn = (text: string): Set<string> => new Set(text.match(/\w+/g));

function networkCauses(symptom: Symptom, { sandbox, online, knownHosts }: HostFacts): Cause[] {
  if (!sandbox || sandbox.network || !online) return [];
  const log = connectionLog(symptom);
  const lines = linesWith(log, NO_RESOLVER, UNKNOWN_HOST);
  const [named, known] = [hostsIn(lines.join("\n")), (host: string): boolean => knownHosts.includes(host)];
  const cutOff = lines.find((line) => NO_RESOLVER.test(line));
  const line = named.length > 0 ? lines.find((one) => hostsIn(one).some(known)) : cutOff;
  return line || cutOff ? [{ kind: "network", line }] : [];
}

function closedPorts(ports: readonly number[], { sandbox, listening }: HostFacts, line?: string): Cause[] {
  if (!sandbox || sandbox.network) return [];
  const closed = ports.filter((port) => listening.includes(port) && !sandbox.ports?.includes(port));
  return closed.map((port) => ({ kind: "port", port, line }));
}

function portCauses(symptom: Symptom, facts: HostFacts): Cause[] {
  const { message, source = "" } = symptom;
  const words = wordsIn(`${message}\n${source}`);
  const mentioned = [
    ...portsIn(source),
    ...facts.variables.flatMap(({ name, ports }) => (words.has(name) ? ports : [])),
  ];
  // Go reports a name server that it cannot reach as a refused connection.
  const lines = linesWith(connectionLog(symptom), REFUSED).filter((line) => !NO_RESOLVER.test(line));
  if (lines.length === 0) return closedPorts(mentioned, facts);
  if (lines.some((line) => portsIn(line).length > 0))
    return lines.flatMap((line) => closedPorts(portsIn(line), facts, line));
  const meant = [...portsIn(message), ...mentioned];
  return meant.length > 0 ? closedPorts(meant, facts, lines[0]) : closedPorts(USUAL_PORTS, facts);
}

/** The withheld files that a word may stand for. A test may run in a folder of its own, so a path's end is enough. */
function filesMeant(word: string, { dir, withheldFiles }: HostFacts): string[] {
  const path = posix.isAbsolute(word) ? posix.relative(dir, word) : posix.normalize(word);
  const exact = withheldFiles.filter((file) => path === file || path.startsWith(`${file}/`));
  if (exact.length > 0 || posix.isAbsolute(word) || !/[./]/.test(word)) return exact;
  const end = path.replace(/^(\.\.\/)+/, "");
  return withheldFiles.filter((file) => `/${file}`.endsWith(`/${end}`));
}

/** What `find` gives for the paths on each line. Rust's errors have no path, so for those the test's own paths stand in. */
function byPath(lines: readonly string[], source: string, find: (word: string) => Need[]): Cause[] {
  return lines.flatMap((line) => {
    const words = pathsIn(/Os \{ code|\(os error \d+\)$/.test(line) ? `${line}\n${quotedIn(source)}` : line);
    return words.flatMap(find).map((need) => ({ ...need, line }));
  });
}

const quotedIn = (source: string): string => source.match(/(["'`])[^\s"'`]{1,300}\1/g)?.join(" ") ?? "";

function fileCauses({ message, source = "" }: Symptom, facts: HostFacts): Cause[] {
  const withheld = (word: string): Need[] => filesMeant(word, facts).map((path) => ({ kind: "file", path }));
  const among = (kind: "read_only" | "hidden", paths: readonly string[]) => (path: string) =>
    facts.sandbox && paths.includes(path) ? [{ kind, path }] : [];
  // Seatbelt has one error for all that it denies.
  const denied = facts.platform === "darwin" ? [NOT_PERMITTED] : [];
  const hidden = byPath(linesWith(message, NO_FILE, REFUSED, ...denied), source, among("hidden", facts.hidden));
  return [
    ...byPath(linesWith(message, NO_FILE), source, withheld),
    ...hidden,
    ...(hidden.length > 0
      ? []
      : byPath(linesWith(message, READ_ONLY, ...denied), source, among("read_only", facts.writable))),
    ...pathsIn(quotedIn(source)).flatMap(withheld),
  ];
}

/** The line that calls a variable absent. Validators put the name on a line of its own, and pydantic in lower case. */
function lineMissing(name: string, lines: readonly string[]): string | undefined {
  return lines.find((line, at) => {
    const isAlone = line.replace(/^\W*(path\W*)?|\W+$/g, "").toUpperCase() === name.toUpperCase();
    const statement = isAlone ? lines.slice(at, at + 3).join(" ") : wordsIn(line).has(name) ? line : "";
    return linesWith(statement, NO_VALUE).length > 0;
  });
}

function variableCauses({ message, source = "" }: Symptom, facts: HostFacts): Cause[] {
  const lines = message.split("\n").map((line) => line.slice(0, 2000).trim());
  const [said, inSource] = [wordsIn(message.toUpperCase()), wordsIn(source)];
  const [unnamed] = linesWith(message, NO_VARIABLE);
  return facts.variables.flatMap(({ name, withheld, file, ports }): Cause[] => {
    if (!withheld) return [];
    const named = said.has(name.toUpperCase()) ? lineMissing(name, lines) : undefined;
    const line = named ?? (inSource.has(name) ? unnamed : undefined);
    if (!line && !inSource.has(name)) return [];
    const need: Need = file ? { kind: "file", path: file, variable: name } : { kind: "variable", name };
    // The service at its address would be the next thing to be refused.
    return [{ ...need, line }, ...closedPorts(ports, facts, line)];
  });
}

const subjectOf = (need: Need): string =>
  `${need.kind} ${"port" in need ? need.port : "name" in need ? need.name : "path" in need ? need.path : ""}`;

/** Each cause once. Those that the output shows come first. */
export function causesOf(symptoms: readonly Symptom[], facts: HostFacts): Cause[] {
  const all = symptoms.flatMap((symptom) =>
    [networkCauses, portCauses, fileCauses, variableCauses].flatMap((find) => find(symptom, facts)),
  );
  const causes = new Map<string, Cause>();
  for (const cause of [...all.filter(({ line }) => line), ...all])
    if (!causes.has(subjectOf(cause))) causes.set(subjectOf(cause), cause);
  return [...causes.values()];
}
