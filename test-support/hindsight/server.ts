import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chownSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { databaseUser, freePort, launch } from "../servers.js";
import { asRoot, folders, install, present } from "./service.js";

export interface Hindsight {
  url: string;
  apiKey: string;
  /** Ends both servers and removes the database. Safe to repeat. */
  stop(): Promise<void>;
}

/** Nothing is inherited from the caller, so the server finds no key, proxy or collector, and downloads nothing. */
function environment(folder, settings) {
  const all = {
    HOST: "127.0.0.1",
    DATABASE_URL: `postgresql://hindsight@/postgres?host=${folder}`,
    DB_POOL_MIN_SIZE: 2,
    DB_POOL_MAX_SIZE: 40,
    RUN_MIGRATIONS_ON_STARTUP: false,
    LLM_PROVIDER: "mock",
    SKIP_LLM_VERIFICATION: true,
    RETAIN_EXTRACTION_MODE: "chunks",
    ENABLE_OBSERVATIONS: false,
    EMBEDDINGS_PROVIDER: "onnx",
    EMBEDDINGS_ONNX_MODEL_ID: folders.model,
    EMBEDDINGS_ONNX_MODEL_PATH: join(folders.model, "onnx", "model.onnx"),
    EMBEDDINGS_ONNX_QUERY_PREFIX: "",
    EMBEDDINGS_ONNX_PASSAGE_PREFIX: "",
    RERANKER_PROVIDER: "rrf",
    TENANT_EXTENSION: "hindsight_api.extensions.builtin.tenant:ApiKeyTenantExtension",
    MCP_ENABLED: false,
    OTEL_TRACES_ENABLED: false,
    WORKER_POLL_INTERVAL_MS: 25,
    WORKER_TASK_RETRY_BACKOFF_SECONDS: 1,
    LOG_LEVEL: "warning",
    ...settings,
  };
  return {
    PATH: "/usr/bin:/bin",
    HOME: folder,
    HF_HUB_OFFLINE: "1",
    HF_HUB_DISABLE_TELEMETRY: "1",
    ORT_DISABLE_TELEMETRY: "1",
    LITELLM_LOCAL_MODEL_COST_MAP: "True",
    TIKTOKEN_CACHE_DIR: join(folders.venv, "tiktoken"),
    ...Object.fromEntries(Object.entries(all).map(([name, value]) => [`HINDSIGHT_API_${name}`, String(value)])),
  };
}

/**
 * Starts the real server on loopback, with an empty database, a new API key and no LLM: it stores texts verbatim.
 * Postgres listens only on a socket in a private folder. `settings` are `HINDSIGHT_API_` variables, less that prefix.
 */
export async function startHindsight(settings: Record<string, string> = {}): Promise<Hindsight> {
  if (!present()) throw new Error(`Hindsight is not installed. Run ${install}`);
  const folder = mkdtempSync(join(tmpdir(), "hindsight-"));
  const running = [];
  const stop = async () => {
    for (const each of running.toReversed()) await each.stop();
    rmSync(folder, { recursive: true, force: true });
  };
  try {
    if (asRoot) chownSync(folder, databaseUser.uid, databaseUser.gid);
    execFileSync("tar", ["-xf", join(folders.database, "data.tar")], { cwd: folder, ...databaseUser });
    const postgres = launch(
      [join(folders.tools, "bin", "postgres"), "-D", "data", "-h", "", "-k", folder, "-F", "-c", "jit=off"],
      { stopSignal: "INT", cwd: folder, env: {}, ...databaseUser },
    );
    running.push(postgres);
    await postgres.until((log) => log.includes("ready to accept connections"));

    const [port, apiKey] = [await freePort(), randomUUID()];
    const url = `http://127.0.0.1:${port}`;
    const env = environment(folder, { ...settings, PORT: port, TENANT_API_KEY: apiKey });
    const server = launch([join(folders.venv, "bin", "hindsight-api")], { stopSignal: "KILL", cwd: folder, env });
    running.push(server);
    await server.until(() =>
      fetch(`${url}/health`, { signal: AbortSignal.timeout(5000) }).then(
        (reply) => reply.ok,
        () => false,
      ),
    );
    return { url, apiKey, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
