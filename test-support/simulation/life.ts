// One process, from its start to its end or its crash. A dead one can no longer touch anything outside itself.

import { journalPath } from "@espalier/trellis-runtime/internal";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { openWorkspace } from "@espalier/workspace";
import { steerFlakyCheck } from "./checks.js";

export const keyOf = ({ id, iteration }) => `${id}#${iteration}`;

/** Names a write so that another run of the workflow has the same name for it, whatever its timing and its commits. */
function nameOf(event, earlier) {
  const count = (type) => earlier.filter((other) => other.type === type).length;
  if (event.type === "workspace.advanced") return `${event.type} ${count(event.type)}`;
  if (event.type === "run.resumed" || event.type === "run.ended") return `${event.type} ${count("run.ended")}`;
  const subject = earlier.find((other) =>
    ["question", "approval", "key"].some((is) => event[is] && other[is] === event[is]),
  );
  const { task, asker, text, tool, message } = subject ?? event;
  const retries = earlier.filter((other) => other.retryInMs !== undefined && keyOf(other) === keyOf(event)).length;
  const calls = earlier.filter((other) => other.type === "tool.started" && keyOf(other) === keyOf(event));
  const call = event.key && [...new Set([...calls, event].map(({ key }) => key))].indexOf(event.key);
  const details = [task, asker, text, tool, call, message, event.subject, event.record?.id, event.usage?.inputTokens];
  return [event.type, event.id && `${keyOf(event)} ${Math.min(retries, 4)}`, ...details].filter(Boolean).join(" ");
}

/** `object` with some methods replaced, and with all others but `spared` refused once `check` throws. */
function fenced(object, check, { spared = ["close"], ...replaced } = {}) {
  return new Proxy(object, {
    get(_, name) {
      const member = replaced[name] ?? object[name];
      if (typeof member !== "function") return member;
      return async (...args) => {
        if (!spared.includes(name)) check();
        return member.apply(object, args);
      };
    },
  });
}

export class Life {
  dead = false;

  /** `world` outlives it: the stores, the events so far, the tools' effects, the bill. */
  constructor(world) {
    this.world = world;
  }

  check = () => {
    if (this.dead) throw new Error("The process has crashed.");
  };

  called(task) {
    this.check();
    this.world.calls.push({ key: keyOf(task), after: this.world.events.length });
  }

  caused(effect) {
    this.check();
    this.world.effects.push(effect);
  }

  paid() {
    this.check();
    this.world.requests++;
  }

  hasSetback(task) {
    const isSetback = (event) => event.type === "task.stopped" && event.retryInMs !== undefined;
    return this.world.events.some((event) => isSetback(event) && keyOf(event) === keyOf(task));
  }

  /** A crash `before` loses the write. One `after` lets it become durable, but the process never hears so. */
  async write(name, perform) {
    this.check();
    const side = ["before", "after"].find((when) => this.world.crashesAt(`${when} ${name}`));
    if (side) this.dead = true;
    const result = side === "before" ? undefined : await perform();
    if (side) this.check();
    return result;
  }

  /** Runs `act` with the options of a run. Resolves when the process is gone, however it went. */
  async live(act) {
    const { stateDir, cwd, memory } = this.world;
    const journal = await openSqliteJournal({ path: journalPath(stateDir) });
    const parts = {
      journal: this.mortalJournal(journal),
      memoryStore: fenced(memory, this.check),
      openWorkspace: (options) => this.mortalWorkspace(options),
    };
    try {
      await act({ cwd, stateDir, sandbox: false, onEvent() {}, ...parts });
    } catch (error) {
      if (!this.dead) throw error;
    } finally {
      await journal.close();
    }
  }

  mortalJournal(journal) {
    const { events, cached, flagDir } = this.world;
    const record = (event, perform) =>
      this.write(nameOf(event, events), () => {
        events.push(event);
        steerFlakyCheck(flagDir, event);
        return perform();
      });
    // Releasing stands for the operating system, which drops a dead process's lock.
    const mortal = (writer) =>
      fenced(writer, this.check, { spared: ["release"], append: (event) => record(event, () => writer.append(event)) });
    const own = async (write) => {
      let writer = null;
      try {
        await write(async (taking) => {
          writer = await taking;
        });
        return mortal(writer);
      } catch (error) {
        await writer?.release();
        throw error;
      }
    };
    const count = (type) => events.filter((event) => event.type === type).length;
    const other =
      (method, name) =>
      (...args) =>
        this.write(`${method} ${name(...args)}`, () => journal[method](...args));
    return fenced(journal, this.check, {
      create: (runId, started, ...rest) =>
        own((keep) => record(started, () => keep(journal.create(runId, started, ...rest)))),
      claim: (...args) => own((keep) => this.write(`claim ${count("run.ended")}`, () => keep(journal.claim(...args)))),
      post: other("post", (_, message) => nameOf(message, events)),
      markDelivered: other("markDelivered", (numbers) => numbers.at(-1)),
      writeCache: (key, entry) =>
        this.write(`writeCache ${cached.size}`, () => cached.add(key) && journal.writeCache(key, entry)),
    });
  }

  /** A dead process saves no worktree and gives none back. Closing marks them as abandoned, as its death would. */
  async mortalWorkspace(options) {
    this.check();
    const workspace = await openWorkspace(options);
    return fenced(workspace, this.check, {
      lease: async (commit) => fenced(await workspace.lease(commit), this.check),
    });
  }
}
