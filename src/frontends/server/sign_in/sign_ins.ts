import { ToubaError } from "../../../core/errors/touba_error.ts";
import type { Actor } from "../../../core/runtime/audit_events.ts";
import { identityOf } from "../../../host/identities.ts";
import type { Oidc } from "../../../host/identities_file.ts";
import type { OpenHost } from "../../../host/open_host.ts";
import type { Identity } from "../../../host/rights.ts";
import type { RunRecords } from "../../../host/run_records.ts";
import type { Tokens } from "../credentials.ts";
import { type Claims, CLOCK_TOLERANCE_S, readClaims } from "./claims.ts";
import { IdentityProvider, type PendingLogin } from "./identity_provider.ts";

/** Returns the current identity of someone who signed in, or `undefined` once their credential is no longer valid. */
export type CurrentIdentity = () => Identity | undefined;

/** Anyone can cause a failed sign-in, and must not be able to fill the journal with them. */
const MAX_FAILURES_LOGGED_A_MINUTE = 60;
/** The provider does not announce that someone has left, so the console makes people sign on again this often. */
const CONSOLE_SIGN_ON_MS = 3_600_000;

/** Identifies a server's callers, by one of its own tokens or by single sign-on. */
export class SignIns {
  /** The name behind each credential that has been used, until it is found withdrawn. */
  readonly seen = new Map<string, string>();
  failures = 0;
  #provider: IdentityProvider | undefined;
  #logged = { minute: 0, count: 0 };

  constructor(private readonly host: OpenHost, public tokens: Tokens, private readonly records: RunRecords) {}

  get oidc(): Oidc | undefined {
    return this.host.identities?.document.oidc;
  }

  /** Throws unless the token is valid now. */
  async withToken(token: string | undefined, via: Actor["via"]): Promise<CurrentIdentity> {
    if (token === undefined) throw unauthenticated();
    return await this.#admit(via, async () => {
      const { oidc } = this;
      const holder = (): Identity | undefined => this.tokens.holderOf(token);
      if (holder()) return holder;
      if (!oidc || token.split(".").length !== 3) throw unauthenticated();
      const claims = await (await this.#providerOf(oidc)).verify(token, oidc);
      return this.#holderOf(oidc, claims, (Number(claims.exp) + CLOCK_TOLERANCE_S) * 1000);
    });
  }

  async beginSignOn(redirectUri: string): Promise<{ url: URL; pending: PendingLogin }> {
    const oidc = this.oidc!;
    return await (await this.#providerOf(oidc)).begin(oidc, redirectUri);
  }

  finishSignOn(callback: URL, pending: PendingLogin): Promise<CurrentIdentity> {
    return this.#admit("console", async () => {
      const oidc = this.oidc!;
      const secret = oidc.client_secret && this.host.secrets.current().resolve(oidc.client_secret, Date.now()).trim();
      const claims = await (await this.#providerOf(oidc)).finish(oidc, secret, callback, pending);
      return this.#holderOf(oidc, claims, Date.now() + CONSOLE_SIGN_ON_MS);
    });
  }

  #holderOf(oidc: Oidc, claims: Claims, until: number): CurrentIdentity {
    const { name, credential } = readClaims(oidc, claims);
    const { secrets, identities } = this.host;
    const holder: CurrentIdentity = () =>
      Date.now() < until ? identityOf(credential, secrets, identities!.document) : undefined;
    if (holder()) return holder;
    throw new ToubaError("RightRequired", `${name} is in no group that may use this server`, {
      help: "ask whoever runs Touba",
      facts: { reason: "no_group", name },
    });
  }

  async #admit(via: Actor["via"], signIn: () => Promise<CurrentIdentity>): Promise<CurrentIdentity> {
    try {
      const holder = await signIn();
      const { credential, subject_ref } = holder() ?? {};
      if (credential) this.seen.set(credential, subject_ref!);
      return holder;
    } catch (thrown) {
      const { reason, name } = thrown instanceof ToubaError ? thrown.facts : {} as ToubaError["facts"];
      if (typeof reason === "string") await this.#logFailure(reason, { by: name as string | undefined, via });
      throw thrown;
    }
  }

  async #logFailure(code: string, actor: Actor): Promise<void> {
    this.failures++;
    const minute = Math.floor(Date.now() / 60_000);
    if (this.#logged.minute !== minute) this.#logged = { minute, count: 0 };
    if (++this.#logged.count > MAX_FAILURES_LOGGED_A_MINUTE) return;
    // The caller is refused either way, and a journal that cannot be written says so elsewhere.
    await this.records.addEvent({ kind: "sign_in_failed", code, ...actor }).catch(() => {});
  }

  /** Its libraries are loaded only by a server that has single sign-on. */
  async #providerOf({ issuer }: Oidc): Promise<IdentityProvider> {
    if (this.#provider?.issuer === issuer) return this.#provider;
    const { IdentityProvider } = await import("./identity_provider.ts");
    return this.#provider?.issuer === issuer ? this.#provider : this.#provider = new IdentityProvider(issuer);
  }
}

export function unauthenticated(): ToubaError {
  return new ToubaError("Unauthenticated", "the request has no valid token", {
    help: "send the header Authorization: Bearer TOKEN",
    facts: { reason: "unknown_token" },
  });
}
