import { isAbsolute, join } from "node:path";

export type Environment = Record<string, string | undefined>;

const IN_HOME = [
  // Keys and password stores
  ...[".ssh", ".gnupg", ".netrc", ".git-credentials", ".git-credential-cache", ".password-store", ".pki"],
  ...[".1password", ".vault-token", ".local/share/keyrings", ".local/share/kwalletd", "Library/Keychains"],
  // Agents and model providers
  ...[".claude", ".claude.json", ".codex", ".gemini", ".qwen", ".copilot", ".anthropic", ".openai"],
  ...[".aider.conf.yml", ".local/share/opencode", ".huggingface", ".cache/huggingface/token"],
  ...[".cache/huggingface/stored_tokens", ".opencode/opencode.json", ".opencode/opencode.jsonc"],
  // Clouds and databases
  ...[".aws", ".azure", ".kube", ".docker", ".oci", ".boto", ".s3cfg", ".fly", ".wrangler", ".databrickscfg"],
  ...[".terraformrc", ".terraform.d/credentials.tfrc.json", ".pulumi/credentials.json", ".pgpass", ".my.cnf"],
  // Package registries
  ...[".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".pypirc", ".gem/credentials", ".composer/auth.json"],
  ...[".cargo/credentials", ".cargo/credentials.toml", ".m2/settings.xml", ".m2/settings-security.xml"],
  ".gradle/gradle.properties",
  // Browsers, shell histories and files that commonly export keys
  ...[".mozilla", "Library/Cookies", "Library/Application Support/Google/Chrome"],
  ...["Library/Application Support/Firefox", ".bash_history", ".zsh_history", ".local/share/fish/fish_history"],
  ...[".env", ".envrc", ".bashrc", ".zshrc"],
];

const IN_CONFIG_HOME = [
  ...["gh", "hub", "glab-cli", "git/credentials", "github-copilot", "gcloud", "doctl", "rclone", "op", "sops"],
  ...[
    "claude",
    "anthropic",
    "openai",
    "opencode",
    "goose",
    "configstore",
    "containers/auth.json",
    "pypoetry/auth.toml",
  ],
  ...["composer/auth.json", "pnpm/rc", "google-chrome", "chromium", "BraveSoftware"],
];

/** Where Docker, Kubernetes and systemd put the secrets of a service. */
const MOUNTED = ["/run/secrets", "/var/run/secrets", "/run/credentials"];

/** Variables that move a credential file or folder. */
export const CREDENTIAL_VARIABLES = [
  ...["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GNUPGHOME", "GH_CONFIG_DIR", "DOCKER_CONFIG", "KUBECONFIG", "NETRC"],
  ...["AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_CONFIG_DIR", "CLOUDSDK_CONFIG"],
  ...["GOOGLE_APPLICATION_CREDENTIALS", "NPM_CONFIG_USERCONFIG", "npm_config_userconfig", "PGPASSFILE"],
  ...["CREDENTIALS_DIRECTORY", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"],
];

/** Where credentials are commonly kept, as absolute paths that need not exist. `env` adds those that it relocates. */
export function credentialPaths(home: string, env: Environment = {}): string[] {
  const configHomes = [join(home, ".config"), env.XDG_CONFIG_HOME ?? ""];
  const paths = [
    ...IN_HOME.map((path) => join(home, path)),
    ...configHomes.flatMap((folder) => IN_CONFIG_HOME.map((path) => join(folder, path))),
    ...[join(env.XDG_DATA_HOME ?? "", "opencode"), join(env.GEMINI_CLI_HOME ?? "", ".gemini")],
    ...MOUNTED,
    ...CREDENTIAL_VARIABLES.flatMap((name) => env[name]?.split(":") ?? []),
  ];
  return [...new Set(paths.filter((path) => isAbsolute(path) && path !== home && path !== "/dev/null"))];
}

const SECRET_NAMES = [
  /(TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(API|ACCESS|PRIVATE|SECRET)KEY)(?![A-Z])/i,
  /(?<![A-Z])(KEYS?|PASS|PAT|JWT|AUTH|AUTHORIZATION|BEARER|COOKIE|DSN|WEBHOOK|HEADERS)(?![A-Z])/i,
  /^(ESPALIER_DATABASE_URL|MYSQL_PWD|BW_SESSION|OP_SESSION_.*|DBUS_SESSION_BUS_ADDRESS|GPG_AGENT_INFO|.*_CONNECTION_STRING)$/i,
  /^OPENCODE_CONFIG_CONTENT$/,
  // These carry authorization headers in CI, and git fails unless they go together.
  /^GIT_CONFIG_(COUNT|PARAMETERS|VALUE_\d+)$/,
];

const SECRET_VALUES = [
  /:\/\/[^\s/@:]*:[^\s/@]+@/,
  /[?&;](password|token|api_?key)=/i,
  /-----BEGIN [A-Z ]*PRIVATE KEY/,
  /^(sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-)[\w-]{16,}$/,
];

export const hasSecretName = (name: string): boolean => SECRET_NAMES.some((pattern) => pattern.test(name));
export const hasSecretValue = (value: string): boolean => SECRET_VALUES.some((pattern) => pattern.test(value));

/** A copy of `env` without the variables whose name or value looks like a key, token or password, unless `named`. */
export function withoutSecrets(env: Environment, named: readonly string[] = []): Record<string, string> {
  const kept: Record<string, string> = {};
  for (const [name, value] of Object.entries(env)) {
    if (value === undefined) continue;
    if (named.includes(name) || !(hasSecretName(name) || hasSecretValue(value))) kept[name] = value;
  }
  return kept;
}

/** The names of the variables that `withoutSecrets` takes away, in order. An empty one withholds nothing. */
export function withheldNames(env: Environment, named: readonly string[] = []): string[] {
  const kept = withoutSecrets(env, named);
  return Object.keys(env)
    .filter((name) => env[name] && !(name in kept))
    .sort();
}
