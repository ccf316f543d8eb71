import type { Change } from "@espalier/workspace";
import type { RunContext } from "../engine/context.js";
import type { Head } from "../engine/files.js";
import type { AttemptResult } from "../engine/task-spec.js";
import { hashOf } from "../hash.js";
import type { TaskResult } from "../journal/events.js";
import { describeSchema } from "../schemas.js";
import type { TaskSettings } from "./settings.js";

/** Under a task's key: its result, or word that its results depend on the files and lie under keys of their own. */
type Entry = { byTree: true } | (Pick<TaskResult, "output" | "agent" | "change" | "editors"> & { byTree?: never });

/** One agent task's place in the output cache. */
export class CacheSlot {
  private constructor(
    private readonly run: RunContext,
    private readonly head: Head,
    private readonly key: string,
    private readonly agents: readonly string[],
  ) {}

  /** Undefined for a task that is not cached. What memory recalls can change at any time, so a bank rules it out, and a fork is there to do things afresh. */
  static for(
    run: RunContext,
    task: TaskSettings,
    { prompt, head }: { prompt: string; head: Head },
  ): CacheSlot | undefined {
    const { cache, descriptor, agent = [], tools, output, edits } = task;
    if (!cache || descriptor.memoryConfig || run.started.forkedFrom) return undefined;
    const shape = {
      prompt,
      schema: describeSchema(output),
      agents: agent.map(({ id }) => id),
      tools: tools.map((tool) => [tool.name, tool.description, describeSchema(tool.input), String(tool.execute)]),
      version: cache === true ? null : cache.version,
      edits,
      meta: descriptor.meta,
    };
    return new CacheSlot(run, head, hashOf(shape, 64), shape.agents);
  }

  async read(): Promise<AttemptResult | undefined> {
    const { cache } = this.run;
    const first = (await cache.readCache(this.key)) as Entry | undefined;
    if (!first?.byTree) return first && { ...first, cached: true };
    if (this.run.include.length > 0) return undefined;
    const entry = (await cache.readCache(await this.keyWithTree())) as Exclude<Entry, { byTree: true }> | undefined;
    if (!entry) return undefined;
    const base = await this.run.files.commit(this.head);
    // The saved commit is gone if its run was pruned.
    const change = entry.change && (await this.replay(entry.change, base).catch(() => null));
    return change === null ? undefined : { ...entry, change, worktree: { base, dir: "" }, cached: true };
  }

  async write({ output, agent, change, editors, worktree }: TaskResult): Promise<void> {
    const { cache, include } = this.run;
    // Included files are in no tree, so nothing would tell when they had changed.
    if (worktree && include.length > 0) return;
    if (worktree) await cache.writeCache(await this.keyWithTree(), { output, agent, change, editors });
    await cache.writeCache(this.key, worktree ? { byTree: true } : { output, agent });
  }

  /** For a result from the journal, whose owner may have died before caching it. One by a replaced agent stays out. */
  async restore(result: TaskResult): Promise<void> {
    if (!this.agents.includes(result.agent ?? "")) return;
    for (const key of result.worktree ? [this.key, await this.keyWithTree()] : [this.key])
      if ((await this.run.cache.readCache(key)) === undefined) return this.write(result);
  }

  private async keyWithTree(): Promise<string> {
    const { files, started, setup, sandbox } = this.run;
    const tree = await (await files.workspace()).treeOf(await files.commit(this.head));
    return hashOf([this.key, tree, started.cwd, setup, sandbox], 64);
  }

  /** The same edits, as a child of this run's head, which has the same files but may be another commit. */
  private async replay(change: Change, base: string): Promise<Change> {
    const { runId, files } = this.run;
    const edits = Object.fromEntries(change.files.map(({ path }) => [path, { asIn: change.commit }]));
    const commit = await (await files.workspace()).rewrite({
      commit: base,
      files: edits,
      runId,
      message: "Repeat a cached change",
    });
    return { ...change, base, commit, ref: `refs/espalier/${runId}/${commit}` };
  }
}
