import { describe, expect, it } from "vitest";
import { secretValuesIn, secretValuesOf } from "./values.js";

const token = ["q7Zp", "4mXv", "9TbK", "2wRd", "8Hs3"].join("");
const keyLine = `${token}${token}${token}AbCd`;
const pem = ["-----BEGIN", `PRIVATE KEY-----\n${keyLine}\n-----END`, "PRIVATE KEY-----\n"].join(" ");

describe("secretValuesIn", () => {
  it.each([
    [".env", `PORT=3000\nAPI_KEY=${token}\n`],
    [".env.local", `\uFEFFexport STRIPE_KEY="${token}" # live\r\nNODE_ENV=production\r\n`],
    ["config/.env", `# OLD_TOKEN=${token}\n`],
    [".env", `DATABASE_URL=postgres://shop:${token}@db.example.com/shop\n`],
    [".env", `SLACK_WEBHOOK=https://hooks.example.com/services/${token}\n`],
    ["credentials.json", JSON.stringify({ type: "service_account", oauth: { clientSecret: token } })],
    ["secrets.yaml", `database:\n  host: db.example.com\n  password: '${token}' # rotated\n`],
    ["credentials", `[default]\nregion = eu-west-1\naws_secret_access_key = ${token}\n`],
    [".npmrc", `//registry.example.com/:_authToken=${token}\n`],
    [".netrc", `machine example.com login shop password ${token}\n`],
    [".pgpass", `localhost:5432:shop:shop:${token}\n`],
    [".git-credentials", `https://shop:${token}@example.com\n`],
    ["master.key", `${token}\n`],
  ])("finds the one secret of %s", (name, text) => {
    expect(secretValuesIn(name, text)).toEqual([token]);
  });

  it.each([
    ["id_rsa", pem],
    ["account.json", JSON.stringify({ private_key: pem })],
    [".env", `SIGNING_KEY="${pem}"\n`],
  ])("finds the lines of the private key in %s", (name, text) => {
    expect(secretValuesIn(name, text)).toEqual([keyLine]);
  });

  it("takes a long phrase for a password", () => {
    expect(secretValuesIn(".env", "DB_PASSWORD=correct-horse-battery\n")).toEqual(["correct-horse-battery"]);
  });
});

it.each([
  ["PORT", "3000"],
  ["NODE_ENV", "production"],
  ["AUTH_MODE", "production"],
  ["AUTH", "service_account"],
  ["CACHE_KEY", "user_id"],
  ["CACHE_KEY", "3f786850e387550fdab836ed7e6dc881de23001b"],
  ["INDEX_KEY", "pk_orders_2024_customer_id"],
  ["KEY_DIR", "/etc/keys"],
  ["GOOGLE_APPLICATION_CREDENTIALS", "/home/ada/account-3f786850e387.json"],
  ["TOKEN_URL", "https://login.example.com/oauth2/token"],
  ["DATABASE_URL", "postgres://postgres:postgres@localhost:5432/shop"],
  ["POSTGRES_PASSWORD", "postgres"],
  ["API_KEY", "your-api-key-here"],
  ["MAX_TOKENS", "100000000"],
  ["TENANT", "123e4567-e89b-12d3-a456-426614174000"],
])("takes %s=%s for no secret", (name, value) => {
  expect(secretValuesIn(".env", `${name}=${value}\n`)).toEqual([]);
  expect(secretValuesOf({ [name]: value })).toEqual([]);
});

it("finds the secrets of an environment, with a URL's password as it is written and as it is meant", () => {
  const env = {
    HOME: "/home/ada",
    HEADERS: `Authorization=Bearer ${token}`,
    REDIS_URL: "redis://:open%20sesame9@cache",
  };
  expect(secretValuesOf(env)).toEqual([env.HEADERS, token, "open%20sesame9", "open sesame9"]);
});
