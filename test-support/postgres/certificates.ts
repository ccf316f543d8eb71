import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { databaseUser } from "../servers.js";
import { bin } from "./service.js";

/** A private authority with a certificate for the server at 127.0.0.1 and one for its user, and an unrelated authority. */
export function makeCertificates() {
  const folder = mkdtempSync(join(tmpdir(), "certificates-"));
  chmodSync(folder, 0o755);
  const make = (name, more = "") => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const args = `req -x509 -days 2 ${key} -subj /CN=${name} -out ${name}.crt ${more}`.trim().split(" ");
    execFileSync(join(bin, "openssl"), args, { cwd: folder, env: {}, stdio: "pipe" });
  };
  const signed = "-CA authority.crt -CAkey authority.key -addext basicConstraints=CA:FALSE";
  for (const name of ["authority", "unrelated"]) make(name);
  make("server", `${signed} -addext subjectAltName=IP:127.0.0.1`);
  make("certified", signed);
  const path = (name) => join(folder, name);
  if (databaseUser.uid) chownSync(path("server.key"), databaseUser.uid, databaseUser.gid);
  return {
    path,
    /** For `startPostgres`. */
    settings: {
      ssl: "on",
      ssl_cert_file: path("server.crt"),
      ssl_key_file: path("server.key"),
      ssl_ca_file: path("authority.crt"),
    },
    remove: () => rmSync(folder, { recursive: true }),
  };
}
