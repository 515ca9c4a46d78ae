import type {
  OAuthDiscoveryState,
  StoredOAuthClientInformation,
  StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { parseJson } from "../../../core/json/parse_json.ts";
import { WatchedFile } from "../../files/watched_file.ts";
import { manifestFolder } from "../../sandbox/handler_entry.ts";
import { type KeyOwner, ownEntryName, ownKeyMissing, seal, unseal } from "../../secrets/own_keys.ts";
import { DEFAULT_STORE_PATH, readStore } from "../../secrets/store.ts";
import { updateStore } from "../../secrets/update_store.ts";
import { objectOf } from "../protocol.ts";
import type { BoundServer, ServerSite } from "../transport.ts";

const LOGIN_VERSION = "touba-mcp-login-v1";

/** What `touba mcp login` leaves for one server. */
export interface Login {
  client?: StoredOAuthClientInformation;
  tokens?: StoredOAuthTokens;
  discovery?: OAuthDiscoveryState;
  /** The scopes that the server has asked for so far, which the next login requests. */
  scope?: string;
}

/** One server's login, as an entry of the local store beside the manifest. Its secrets are watched as they are read. */
export class TokenStore {
  readonly path: string;
  /** The entry's name depends on the URL, so that pointing the manifest at another server sends no token there. */
  readonly handle: string;
  readonly #file: WatchedFile<Login>;
  /** Set where each identity has a login of its own, which is then sealed. */
  readonly #holder: KeyOwner | undefined;

  constructor(private readonly site: Pick<BoundServer, "manifest" | "secrets" | "identity">, readonly server: string) {
    const { handler, per_identity } = site.manifest.value.servers.get(server)!;
    const { url } = handler as { url: string };
    const address = createHash("sha256").update(JSON.stringify([server, url])).digest("hex").slice(0, 16);
    const name = `OAUTH_${server.replace(/\W/g, "_")}_${address}`.toUpperCase();
    if (per_identity && !site.identity) throw this.ownLoginMissing();
    this.#holder = per_identity ? { name, identity: site.identity! } : undefined;
    this.handle = this.#holder ? ownEntryName(this.#holder) : name;
    this.path = join(manifestFolder(site.manifest), DEFAULT_STORE_PATH);
    this.#file = new WatchedFile(this.path, (path) => this.#parse(readStore(path)?.get(this.handle)));
  }

  get isPerIdentity(): boolean {
    return this.#holder !== undefined;
  }

  ownLoginMissing(): ToubaError {
    const { server, site: { identity, secrets } } = this;
    return ownKeyMissing(`login to ${server}`, identity, secrets.keysPage, `touba mcp login ${server}`);
  }

  remove(): void {
    updateStore(this.path, (secrets) => secrets.delete(this.handle));
  }

  read(): Login {
    return this.#file.current();
  }

  update(changes: Login): void {
    updateStore(this.path, (secrets) => {
      const text = JSON.stringify({
        login_version: LOGIN_VERSION,
        ...this.#parse(secrets.get(this.handle)),
        ...changes,
      });
      secrets.set(this.handle, this.#holder ? seal(this.#holder, text) : text);
      this.#parse(secrets.get(this.handle));
    });
  }

  /** A refresh token may be single-use, so only one process at a time may refresh. */
  async lock(): Promise<Disposable> {
    const file = await Deno.open(`${this.path}.${this.handle}.lock`, { create: true, write: true, mode: 0o600 });
    await file.lock(true);
    return file;
  }

  #parse(text: string | undefined): Login {
    if (text === undefined) return {};
    const login = objectOf(parseJson(this.#holder ? unseal(this.#holder, text) : text));
    if (login.login_version !== LOGIN_VERSION) {
      throw new ToubaError("InvalidSecretsFile", `${this.handle} in ${this.path} is not a login that Touba wrote`, {
        help: `remove it with touba secret remove ${this.handle}, and log in again`,
      });
    }
    const { tokens, client } = login as Login;
    for (const value of [tokens?.access_token, tokens?.refresh_token, tokens?.id_token, client?.client_secret]) {
      if (value) this.site.secrets.watch(this.handle, value);
    }
    return login;
  }
}

/** Adds every remote server's tokens to the secret scan from the start, since another tool could get hold of them. */
export function watchTokens(site: Pick<ServerSite, "manifest" | "secrets">): void {
  for (const [name, { handler, per_identity }] of site.manifest.value.servers) {
    if ("url" in handler && !per_identity) new TokenStore(site, name).read();
  }
}
