import type { RunView } from "@espalier/trellis-runtime";
import { folderOf } from "@espalier/trellis-runtime/internal";
import { type Config, loadConfig } from "../project/config.js";
import type { Store } from "../project/journals.js";

export type ConfigOf = (run: RunView) => Promise<Config>;

/**
 * A request may have been added in a folder that has a config of its own. If that cannot be loaded, the run fails with
 * the cause, and the config of the queue's own folder is left to tell of that.
 */
export function configsOf(store: Store, own: Config): ConfigOf {
  const loaded = new Map([[process.cwd(), own]]);
  return async (run) => {
    try {
      const folder = folderOf(run, store);
      const config = loaded.get(folder) ?? (await loadConfig(folder));
      loaded.set(folder, config);
      return config;
    } catch {
      return own;
    }
  };
}
