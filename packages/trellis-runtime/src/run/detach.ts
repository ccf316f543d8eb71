import { isAbsolute, relative } from "node:path";
import { openWorkspace, type Snapshot, type Workspace } from "@espalier/workspace";
import { EspalierError, someOf } from "../errors.js";
import { asIdle, type RunEvent } from "../journal/events.js";
import { runExists } from "../journal/refusals.js";
import { parseOrRefuse } from "../parse.js";
import { remoteName } from "../state-dir.js";
import { requireWorkflow, type Workflow } from "../workflow/define.js";
import { type CodeOptions, type DetachOptions, detachOptionsSchema, type StoreOptions } from "./options.js";
import { asOwner, firstEvent, newRunId, prepare } from "./run.js";
import { withStore } from "./store.js";

/** The commit that workers load the workflow from. It holds uncommitted work only on the caller's word. */
async function chooseCode(
  workspace: Workspace,
  { runId, uncommitted, requires = [], codeAt }: CodeOptions & { runId: string; codeAt?: string },
): Promise<Snapshot> {
  const code = await workspace.snapshot({ runId, revision: codeAt ?? (uncommitted === "leave" ? "HEAD" : undefined) });
  const { commit, userHead } = code;
  if (commit !== userHead && uncommitted !== "send") {
    const paths = userHead
      ? (await workspace.measure({ from: userHead, to: commit })).map(({ path }) => path)
      : await workspace.listFiles(commit);
    throw new EspalierError(
      "uncommitted_work",
      `Workers get the project through the git remote, and these files are not committed:\n  ${someOf(paths)}\nCommit them, or say what to do: --uncommitted send pushes them, and --uncommitted leave starts from HEAD.`,
    );
  }
  const present = await workspace.existing(commit, requires);
  const absent = requires.filter((path) => isAbsolute(path) || !present.includes(path));
  if (absent.length === 0) return code;
  throw new EspalierError(
    "uncommitted_work",
    `Workers need these files, and the commit that they would get lacks them:\n  ${someOf(absent)}\nCommit them in this repository.`,
  );
}

/** The commit that workers would get now, for the `code` of several runs. Nothing is sent. */
export async function pinCode(options: CodeOptions & { cwd: string; stateDir: string }): Promise<Snapshot> {
  const workspace = await openWorkspace(options);
  return chooseCode(workspace, { ...options, runId: newRunId() }).finally(() => workspace.close());
}

/**
 * Checks a run as far as can be told without its agents, and puts its commits on the remote. It stores nothing: the
 * events that it gives are the run's first, with which any machine can resume it. Workers load the workflow from the
 * commit `codeAt`, if one is named, and `commits` are others that the run needs.
 */
export async function packRun(
  workflow: Workflow,
  options: DetachOptions & Pick<StoreOptions, "journal">,
  { codeAt, commits = [], noBranch }: { noBranch?: true; codeAt?: string; commits?: readonly string[] } = {},
): Promise<{ runId: string; events: RunEvent[] }> {
  requireWorkflow(workflow);
  parseOrRefuse(detachOptionsSchema, options, { what: "The call of submit", code: "invalid_options" });
  const { runId = newRunId(), revision } = options;
  const started = firstEvent(workflow.name, options);
  prepare(workflow, { ...started, runId }, {});
  return withStore(options, async ({ journal, stateDir }) => {
    if (await journal.get(runId)) throw runExists(runId);
    const shared = { remote: remoteName(options), runId, epoch: 0 };
    const workspace = await openWorkspace({ cwd: started.cwd, stateDir, shared });
    try {
      const code = options.code ?? (await chooseCode(workspace, { ...options, runId, codeAt }));
      const snapshot = revision === undefined ? code : await workspace.snapshot({ runId, revision });
      await workspace.send([code.commit, snapshot.commit, ...commits]);
      const detached = { folder: relative(workspace.root, started.cwd), code: code.commit, noBranch };
      return {
        runId,
        events: [{ ...started, detached }, asIdle({ type: "workspace.created", snapshot })],
      };
    } finally {
      await workspace.close();
    }
  });
}

/** Has workers load a stopped run's workflow from the project as it is now. The files that it works on stay. */
export function replaceCode(runId: string, options: StoreOptions & CodeOptions = {}): Promise<void> {
  return withStore(options, async (store) =>
    asOwner(store, { ...options, runId, writer: await store.journal.claim(runId) }, async (owner) => {
      if (!owner.found.detached)
        throw new EspalierError("invalid_options", `Run ${runId} was not started for workers.`);
      const workspace = await owner.files.workspace();
      const { commit } = await chooseCode(workspace, { ...options, runId });
      if (commit === owner.found.detached.code) return;
      await workspace.send([commit]);
      await owner.record({ type: "code.replaced", commit });
    }),
  );
}
