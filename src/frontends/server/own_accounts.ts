import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { OpenHost } from "../../host/open_host.ts";
import type { RunRecords } from "../../host/run_records.ts";
import { TokenStore } from "../../platform/mcp/remote/token_store.ts";
import type { OwnKey } from "../../platform/secrets/open_secrets.ts";
import { ownEntryName, seal } from "../../platform/secrets/own_keys.ts";
import { readStore } from "../../platform/secrets/store.ts";
import { updateStore } from "../../platform/secrets/update_store.ts";
import { logIn } from "../../tooling/mcp/log_in.ts";
import { boundToServer } from "../../tooling/mcp/survey_server.ts";
import type { Account, Accounts } from "../console/site.ts";

const MAX_KEY_LENGTH = 64 * 1024;

interface Connecting {
  state: string;
  stop: AbortController;
  answer(query: URLSearchParams): void;
  done: Promise<unknown>;
}

/** The keys and logins that each person of a server has for themselves. */
export class OwnAccounts implements Accounts {
  /** By identity. Each has one login under way at most. */
  readonly #connecting = new Map<string, Connecting>();

  constructor(private readonly host: OpenHost, private readonly records: RunRecords) {}

  list(identity: string): Account[] {
    const keys = this.host.secrets.ownKeys().map(({ handle, name, file }): Account => (
      { kind: "key", name: handle, isSet: readStore(file)?.has(ownEntryName({ name, identity })) ?? false }
    ));
    const logins = this.#servers().map((name): Account => {
      const { path, handle } = this.#loginOf(identity, name);
      return { kind: "login", name, isSet: readStore(path)?.has(handle) ?? false };
    });
    return [...logins, ...keys];
  }

  async setKey(identity: string, handle: string, pasted: string): Promise<void> {
    const { name, file } = this.#keyNamed(handle);
    const value = pasted.trim();
    if (value === "" || value.includes("\0") || value.length > MAX_KEY_LENGTH) {
      throw new ToubaError("InvalidSecretValue", "that is not a key, so nothing was stored", {
        help: "paste it again",
      });
    }
    updateStore(file, (store) => store.set(ownEntryName({ name, identity }), seal({ name, identity }, value)));
    await this.#log("key_set", identity, handle);
  }

  async remove(identity: string, { kind, name }: Omit<Account, "isSet">): Promise<void> {
    if (kind === "login") this.#loginOf(identity, name).remove();
    else {
      const key = this.#keyNamed(name);
      updateStore(key.file, (store) => store.delete(ownEntryName({ name: key.name, identity })));
    }
    // A process keeps the key that it was started with, so the identity's processes are ended.
    await Promise.all([this.host.handlers?.endFor(identity), this.#log("key_removed", identity, name)]);
  }

  async connect(identity: string, server: string, callbackUrl: string): Promise<URL> {
    this.#loginOf(identity, server);
    this.#connecting.get(identity)?.stop.abort();
    const [address, answer] = [Promise.withResolvers<URL>(), Promise.withResolvers<URLSearchParams>()];
    const [state, stop] = [crypto.randomUUID(), new AbortController()];
    const bound = boundToServer(this.host.bound!.manifest, server, { secrets: this.host.secrets, identity });
    const callback = { url: callbackUrl, state, answer: answer.promise };
    const done = logIn(bound, { callback, signal: stop.signal, onAddress: address.resolve })
      .then(() => this.#log("key_set", identity, server));
    done.catch((thrown) => address.reject(asToubaError(thrown)));
    this.#connecting.set(identity, { state, stop, answer: answer.resolve, done });
    return await address.promise;
  }

  /** Only the person who began a login can finish it, so nobody can be lured into lending their account to another. */
  async finishConnecting(identity: string, query: URLSearchParams): Promise<void> {
    const connecting = this.#connecting.get(identity);
    if (connecting?.state !== query.get("state")) {
      throw new ToubaError("McpLoginFailed", "this is not a login that you began", { help: "connect again" });
    }
    this.#connecting.delete(identity);
    connecting.answer(query);
    await connecting.done;
  }

  #servers(): string[] {
    const servers = [...this.host.bound?.manifest.value.servers ?? []];
    return servers.filter(([, { handler, per_identity }]) => per_identity && "url" in handler).map(([name]) => name);
  }

  #loginOf(identity: string, server: string): TokenStore {
    if (!this.#servers().includes(server)) throw noSuchAccount();
    return new TokenStore({ manifest: this.host.bound!.manifest, secrets: this.host.secrets, identity }, server);
  }

  #keyNamed(handle: string): OwnKey {
    const key = this.host.secrets.ownKeys().find((each) => each.handle === handle);
    if (key) return key;
    throw noSuchAccount();
  }

  #log(kind: "key_set" | "key_removed", by: string, subject: string): Promise<void> {
    return this.records.addEvent({ kind, subject, by, via: "console" });
  }
}

function noSuchAccount(): ToubaError {
  return new ToubaError("InvalidRequest", "this server has no such key or login", { help: "load the page again" });
}
