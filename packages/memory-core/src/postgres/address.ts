import type Pg from "pg";
import { codeOf, messageOf } from "../store/records.js";
import { type Connection, connectionsFor } from "./tls.js";

/** A bare "/", "?" or "#" in a password would end the host early, and put part of the password in its name. */
const wellFormed = /^postgres(ql)?:\/\/[^/?#]*([/?][^@#]*)?$/i;
const notAUrl =
  "The database's address is not a Postgres URL. Write it as postgres://user:password@host:5432/database, " +
  'with any other "@", "/", "?" or "#" percent-encoded.';

const lacksTls = (error: unknown): boolean => messageOf(error) === "The server does not support SSL connections";
/** The codes with which Postgres and PgBouncer turn away a connection for being encrypted, or for not being so. */
const isTurnedAway = (error: unknown): boolean => ["28000", "08P01"].includes(codeOf(error));
const isTlsFailure = (error: unknown): boolean => /CERT|CRL|^UNABLE_TO_|^ERR_(O?SSL|TLS)_|^EPROTO$/.test(codeOf(error));

/** What to do about a failure that comes from TLS. Undefined for any other. */
export function tlsFix(error: unknown): string | undefined {
  if (lacksTls(error)) return "Turn TLS on there, or give sslmode=prefer in the address.";
  if (codeOf(error) === "ERR_TLS_CERT_ALTNAME_INVALID")
    return "Use a host name that the server's certificate has, or give sslmode=verify-ca with sslrootcert.";
  if (/EXPIRED|NOT_YET_VALID|REVOKED/.test(codeOf(error))) return "Renew that certificate, or correct this clock.";
  if (/^ERR_O?SSL_|^EPROTO$/.test(codeOf(error))) return "Check sslcert and sslkey, and the server's TLS settings.";
  if (isTlsFailure(error))
    return "The server's certificate is not trusted. Name the certificate of its authority in the address: sslrootcert=FILE.";
  if (isTurnedAway(error) && /no encryption|SSL required/.test(messageOf(error)))
    return "If the server takes only TLS, give sslmode=require in the address.";
  return undefined;
}

/** The address of a database, as the journal, the memory and the queue all read it. */
export class PostgresAddress {
  /** The server and the database, with no user, password or parameter. */
  readonly name: string;
  private readonly ways: [Connection, Connection?];

  /** It throws for an address that cannot be used, with the fix and without the password. */
  constructor(
    private readonly driver: typeof Pg,
    url: string,
  ) {
    const parse = (connectionString: string): Pg.Client => {
      try {
        return new driver.Client({ connectionString });
      } catch {
        // The driver's own error could hold the password.
        throw new Error(notAUrl);
      }
    };
    if (!wellFormed.test(url)) throw new Error(notAUrl);
    try {
      this.ways = connectionsFor(url, (address) => parse(address).host);
    } catch (error) {
      const problem = messageOf(error);
      throw new Error(problem === notAUrl ? problem : `The database's address cannot be used. ${problem}`);
    }
    const { host, port, database } = parse(this.ways[0].connectionString);
    this.name = `${host}:${port}/${database}`;
  }

  /** Where the address leaves TLS open, this tries which way the server takes. It rejects with the driver's error. */
  async negotiate(timeoutMs: number): Promise<Connection> {
    const [first, second] = this.ways;
    if (!second) return first;
    const attempt = async (way: Connection): Promise<Connection> => {
      const client = new this.driver.Client({ ...way, connectionTimeoutMillis: timeoutMs }).on("error", () => {});
      await client.connect().finally(() => void client.end());
      return way;
    };
    try {
      return await attempt(first);
    } catch (error) {
      if (lacksTls(error)) return second;
      // A server that is only down or busy must not cost a process its encryption.
      if (!isTurnedAway(error) && !isTlsFailure(error)) throw error;
      return attempt(second).catch((later) => Promise.reject(isTurnedAway(later) ? error : later));
    }
  }
}
