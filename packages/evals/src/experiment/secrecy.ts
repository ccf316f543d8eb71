// Hidden tests prove something only if no agent could have read them.

import { createHash } from "node:crypto";
import { existsSync, readdirSync, statSync } from "node:fs";
import { isAbsolute, join, relative, resolve } from "node:path";
import { sourceFile } from "@espalier/proof";
import { messageOf } from "@espalier/trellis-runtime/internal";
import { includedPaths, textOf, type Workspace } from "@espalier/workspace";
import type { Case } from "../cases/read.js";
import { refusal, squeezed } from "../common.js";
import { readGit } from "../git.js";
import type { HiddenFile } from "../scoring/hidden-files.js";
import { checkText } from "./arms.js";
import type { StartingBanks } from "./banks.js";
import type { Session } from "./options.js";
import type { Plan, PlannedCase } from "./plan.js";

/** A hidden file, or what a fix adds to a file. */
type Answer = Pick<HiddenFile, "source" | "content"> & { name?: string };

interface Subject {
  plan: Plan;
  cases: readonly Case[];
  /** By the id of the case. */
  hidden: ReadonlyMap<string, HiddenFile[]>;
  starting?: StartingBanks;
  workspace: Workspace;
}

/** Shorter files, such as an empty `__init__.py`, give nothing away and are found everywhere. */
const minLength = 20;

const keepApart =
  "Keep hidden tests in a folder that git ignores, or commit them only after the revision that the case starts from.";

const telling = ({ content }: Answer): boolean => content.length >= minLength;

/** Refuses if one of the texts, named by their keys, quotes most of a hidden file. */
function requireUnquoted(files: readonly Answer[], texts: ReadonlyMap<string, string>): void {
  const haystacks = [...texts].map(([place, text]) => ({ place, text: squeezed(text) }));
  for (const { source, content, name = `The hidden file ${source}` } of files.filter(telling)) {
    const lines = content.toString().split("\n").map(squeezed);
    const long = lines.filter((line) => line.length >= minLength);
    const parts = long.length > 0 ? long : [lines.join("")].filter((whole) => whole.length >= minLength);
    const half = parts.join("").length / 2;
    const quoting = haystacks.find(
      ({ text }) => text.length > half && parts.filter((part) => text.includes(part)).join("").length > half,
    );
    if (quoting) throw refusal(`${name} is quoted in ${quoting.place}, which agents see. Take it out of there.`);
  }
}

/** The ids that git gives the files, as they are and with the line endings that it may have converted. */
function blobsOf(files: readonly HiddenFile[], commit: string): Map<string, HiddenFile> {
  const idOf = (bytes: Buffer): string =>
    createHash(commit.length === 40 ? "sha1" : "sha256")
      .update(`blob ${bytes.length}\0`)
      .update(bytes)
      .digest("hex");
  const unix = (bytes: Buffer): Buffer => Buffer.from(bytes.toString("latin1").replaceAll("\r\n", "\n"), "latin1");
  return new Map(files.flatMap((file) => [file.content, unix(file.content)].map((bytes) => [idOf(bytes), file])));
}

/** Refuses if a worktree of the commit, or the history that comes with it, holds one of the files. */
async function requireOutOfReach(
  files: readonly HiddenFile[],
  { workspace, commit, revision }: { workspace: Workspace; commit: string; revision: string },
): Promise<void> {
  if (files.length === 0) return;
  const inCheckout = new Map(
    files
      .map((file) => [relative(workspace.root, file.source), file] as const)
      .filter(([path]) => !path.startsWith("../") && !isAbsolute(path)),
  );
  const blobs = blobsOf(files.filter(telling), commit);
  for (const line of (await readGit(workspace, ["rev-list", "--objects", "--missing=allow-any", commit])).split("\n")) {
    const [id, path] = [line.slice(0, commit.length), line.slice(commit.length + 1)];
    const file = blobs.get(id) ?? inCheckout.get(path);
    if (file) {
      throw refusal(
        `The hidden file ${file.source} is in the revision ${revision} or its history, as ${path}, so agents could read it. ${keepApart} A file that is no secret need not be among them.`,
      );
    }
  }
  if (inCheckout.size === 0) return;
  const lease = await workspace.lease(commit);
  const carried = [...inCheckout].find(([path]) => existsSync(join(lease.root, path)));
  await lease.release();
  if (carried) {
    throw refusal(
      `The hidden file ${carried[1].source} is copied into every worktree, since it is in a dependency folder, a nested repository or the config's "include". Move it out of there. ${keepApart}`,
    );
  }
}

/** The indexes of the cases whose trials could pass on what they see to the trials of this one. */
function informantsOf({ plan, cases }: Subject, index: number): number[] {
  if (!plan.arms.some((arm) => arm.learns)) return [index];
  const [order = []] = plan.orders;
  return cases.every(({ time }) => time) ? order.slice(0, order.indexOf(index) + 1) : order;
}

/** Refuses a fix that is gone, or that is in the past of its own case or of one that an arm learns from before it. */
async function requireFixesAhead(subject: Subject): Promise<void> {
  const { plan, cases, workspace } = subject;
  const fixes = cases.flatMap(({ id, fix }, index) =>
    fix ? { id, commit: fix.commit, index, informants: new Set(informantsOf(subject, index)) } : [],
  );
  for (const { id, commit } of fixes)
    await workspace.snapshot({ runId: plan.id, revision: commit }).catch((error: unknown) => {
      throw refusal(`The fix of the case "${id}" is gone. ${messageOf(error)}`);
    });
  for (const [at, base] of plan.cases.entries()) {
    const exposed = fixes.filter(({ informants }) => informants.has(at));
    if (exposed.length === 0) continue;
    const past = new Set((await readGit(workspace, ["rev-list", base.commit])).split("\n"));
    const found = exposed.find(({ commit }) => past.has(commit));
    if (!found) continue;
    throw refusal(
      found.index === at
        ? `The case "${found.id}" starts from a revision that has its fix. Give it the commit before that.`
        : `An arm could learn the fix of the case "${found.id}" from the revision of "${base.id}". Give each case the time of its fix.`,
    );
  }
}

/** The lines that each fix adds to each source file. */
async function linesOfFixes({ plan, cases, workspace }: Subject): Promise<Answer[]> {
  const answers: Answer[] = [];
  for (const [at, { id, fix }] of cases.entries()) {
    const from = plan.cases[at]?.commit;
    if (!fix || !from) continue;
    for (const { path } of await workspace.measure({ from, to: fix.commit })) {
      if (!sourceFile.test(path)) continue;
      const [before, after] = await Promise.all([from, fix.commit].map((commit) => workspace.readFile(commit, path)));
      const old = squeezed(before ?? "");
      const added = (after ?? "").split("\n").filter((line) => !old.includes(squeezed(line)));
      answers.push({ source: path, content: Buffer.from(added.join("\n")), name: `The fix of the case "${id}"` });
    }
  }
  return answers;
}

/** The texts of the files that `include` brings from today's checkout into every worktree. */
function includedTexts({ cwd, include }: Session): [string, string][] {
  return includedPaths(cwd, include).flatMap((top) => {
    const isFolder = statSync(resolve(cwd, top), { throwIfNoEntry: false })?.isDirectory();
    const inner = isFolder ? readdirSync(resolve(cwd, top), { recursive: true, encoding: "utf8" }) : [""];
    const paths = inner.map((path) => join(top, path)).filter((path) => sourceFile.test(path));
    return paths.map((path): [string, string] => [`the included file ${path}`, textOf(resolve(cwd, path))]);
  });
}

/** Refuses an experiment that would itself hand an answer to an agent. */
export async function requireSecrecy(session: Session, subject: Subject): Promise<void> {
  const { plan, hidden, starting, workspace } = subject;
  const filesOf = (cases: readonly PlannedCase[]): HiddenFile[] => [
    ...new Set(cases.flatMap(({ id }) => hidden.get(id) ?? [])),
  ];
  const all = filesOf(plan.cases);
  const remembered = [...(starting ?? [])].flatMap(([bank, { memories, primers }]) =>
    [...memories, ...primers].map(({ id, text }) => [`the memory ${id} of the bank "${bank}"`, text] as const),
  );
  const ofArms = plan.arms.map((arm) => [`the arm "${arm.name}"`, Object.values(arm.settings).join("\n")] as const);
  requireUnquoted(all, new Map([...ofArms, ...remembered]));
  for (const one of plan.cases) {
    const text = [one.prompt, ...one.checks.map(checkText)].join("\n");
    requireUnquoted(filesOf([one]), new Map([[`the case "${one.id}"`, text]]));
  }
  const { sentCommit } = session;
  if (sentCommit) await requireOutOfReach(all, { workspace, commit: sentCommit, revision: "that workers get" });
  const commitsSeenBy = (index: number) => new Set(informantsOf(subject, index).map((at) => plan.cases[at]?.commit));
  const seen = all.length > 0 ? plan.cases.map((_, index) => commitsSeenBy(index)) : [];
  for (const [commit, revision] of new Map(plan.cases.map((one) => [one.commit, one.revision]))) {
    const files = filesOf(plan.cases.filter((_, index) => seen[index]?.has(commit)));
    await requireOutOfReach(files, { workspace, commit, revision });
  }

  if (!subject.cases.some(({ fix }) => fix)) return;
  await requireFixesAhead(subject);
  const instructed = ofArms.filter((_, at) => plan.arms[at]?.settings.instructions);
  const shown = new Map([...instructed, ...remembered, ...includedTexts(session)]);
  if (shown.size > 0) requireUnquoted(await linesOfFixes(subject), shown);
}
