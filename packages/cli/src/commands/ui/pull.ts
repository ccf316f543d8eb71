import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { messageOf, remoteName } from "@espalier/trellis-runtime/internal";
import { type Actions, Refusal } from "@espalier/ui";
import { fetchRemote } from "@espalier/workspace";

async function pull(cwd: string): Promise<void> {
  await fetchRemote({ cwd, remote: remoteName({}) });
  await promisify(execFile)("git", ["merge", "--quiet", "--ff-only", "@{upstream}"], { cwd }).catch((error) => {
    throw new Refusal(
      `The server's clone cannot follow its upstream branch. Reset it to that branch.\n${error.stderr || messageOf(error)}`,
    );
  });
}

/** For a server in a clone that nobody tends. Whatever reads the clone's files takes its turn, and pulls first. */
export function pullingFirst(actions: Required<Actions>, cwd: string): Actions {
  let last: Promise<unknown> = Promise.resolve();
  function afterPull<Result>(act: () => Promise<Result>): Promise<Result> {
    const done = last.then(() => pull(cwd)).then(act);
    last = done.catch(() => {});
    return done;
  }
  return {
    ...actions,
    launch: (request) => afterPull(() => actions.launch(request)),
    solve: (request) => afterPull(() => actions.solve(request)),
    enqueue: (request) => afterPull(() => actions.enqueue(request)),
    resume: (runId, request) =>
      request.acceptChanges ? afterPull(() => actions.resume(runId, request)) : actions.resume(runId, request),
    fork: (runId, request) =>
      request.acceptChanges ? afterPull(() => actions.fork(runId, request)) : actions.fork(runId, request),
    recheck: (runId, request) => afterPull(() => actions.recheck(runId, request)),
    revise: (runId, request) => afterPull(() => actions.revise(runId, request)),
    async apply(runId) {
      throw new Refusal(
        `This server's clone only follows the remote. Merge the branch espalier/${runId}, or in your own clone run: espalier apply ${runId}`,
      );
    },
  };
}
