import { createHash, timingSafeEqual } from "node:crypto";
import { isWellWatched, WELL_WATCHED_BYTES } from "../../core/authority/leaks/leak_guard.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { Secrets, SecretsView } from "../../core/runtime/ports/secrets.ts";
import { type IdentitiesDocument, usableValue } from "../../host/identities.ts";
import { type Identity, SERVER_OWNER } from "../../host/rights.ts";

/** A secret that opens the server, with the variable or handle that it came from. */
export interface Credential {
  name: string;
  value: string;
}

const GENERATE = "give it a long random value, such as the output of: openssl rand -hex 32";

/** Reads the variable that `flag` names. Errors never quote the name, in case the user passed the value by mistake. */
export function credentialFromEnvironment(flag: string, variable: string): Credential {
  const value = /^[A-Za-z_]\w*$/.test(variable) ? Deno.env.get(variable)?.trim() : undefined;
  const subject = `the variable that ${flag} names`;
  if (!value) throw invalidCredential(`${subject} is not set`, `pass the variable's name, with no $, and ${GENERATE}`);
  if (!isWellWatched(value)) {
    throw invalidCredential(`${subject} holds fewer than ${WELL_WATCHED_BYTES} bytes`, GENERATE);
  }
  return { name: variable, value };
}

/** Identifies the holder of a bearer token. The server's own token has no name and no role. */
export class Tokens {
  /** Every token as it was when the identities were read. */
  readonly credentials: Credential[];
  readonly #identities: ReadonlyMap<string, Identity>;
  readonly #hashes = new Map<string, Uint8Array>();
  #index: TokenIndex | undefined;

  /** `inForce` are the identities that a running server has now. */
  constructor(
    private readonly own: Credential | undefined,
    private readonly secrets: Secrets,
    identities?: IdentitiesDocument,
    inForce?: IdentitiesDocument,
  ) {
    this.credentials = own ? [own] : [];
    if (own) checkFitsHeader(own);
    else if (!identities?.oidc && !inForce) throw tokenRequired();
    this.#identities = identities?.value ?? new Map();
    for (const handle of this.#identities.keys()) {
      try {
        this.#add(handle);
      } catch (thrown) {
        // `holderOf` refuses a token that has gone bad. It must not also block a change, such as someone's removal.
        if (thrown instanceof ToubaError && inForce?.value.has(handle)) continue;
        throw thrown instanceof ToubaError ? thrown.at(identities!.placeOf(["identities", handle], "key")) : thrown;
      }
    }
  }

  /** A handle is resolved at each request, so a token that is rotated, revoked or expired stops working at once. */
  holderOf(offeredToken: string): Identity | undefined {
    const offered = hash(offeredToken);
    const known: [token: string | undefined, holder: Identity][] = [[this.own?.value, SERVER_OWNER]];
    if (this.#identities.size > 0) {
      const view = this.secrets.current();
      if (this.#index?.view !== view) this.#index = indexTokens(view, this.#identities.keys());
      const { byHash, unsettled } = this.#index;
      for (const handle of [...byHash.get(offered.toHex()) ?? [], ...unsettled]) {
        known.push([usableValue(view, handle), this.#identities.get(handle)!]);
      }
    }
    const [match, ...others] = known.filter(([token]) =>
      token !== undefined && isWellWatched(token) && timingSafeEqual(this.#hashOf(token), offered)
    );
    // If two identities come to share a token, both are refused, since they cannot be told apart.
    return others.length === 0 ? match?.[1] : undefined;
  }

  /** A webhook's key is shared with a third party. If it were also a token, they could read and approve runs. */
  checkDifferFrom(keys: Credential[]): void {
    const twin = keys.find((key) => this.credentials.some(({ value }) => value === key.value));
    if (twin) throw invalidCredential(`the webhook key in ${twin.name} is also a token`, "give it a value of its own");
  }

  #hashOf(token: string): Uint8Array {
    return this.#hashes.getOrInsertComputed(token, hash);
  }

  #add(handle: string): void {
    let value: string;
    try {
      value = this.secrets.current().resolve(handle, Date.now()).trim();
    } catch (thrown) {
      // A revoked or expired token must not stop the server for everyone else.
      if (isWithdrawn(thrown)) return;
      throw thrown;
    }
    if (!isWellWatched(value)) {
      throw invalidCredential(`${handle} holds fewer than ${WELL_WATCHED_BYTES} bytes`, GENERATE);
    }
    const twin = this.credentials.find((each) => each.value === value);
    if (twin) throw invalidCredential(`${handle} and ${twin.name} hold the same token`, "give each identity its own");
    checkFitsHeader({ name: handle, value });
    this.credentials.push({ name: handle, value });
  }
}

/** Narrows down the handles that may hold a token, so that a request costs no more with many identities. */
interface TokenIndex {
  view: SecretsView;
  byHash: Map<string, string[]>;
  /** The handles whose values may change while the view stays the same. */
  unsettled: string[];
}

function indexTokens(view: SecretsView, handles: Iterable<string>): TokenIndex {
  const index: TokenIndex = { view, byHash: new Map(), unsettled: [] };
  for (const handle of handles) {
    if (!view.isFixed?.(handle)) index.unsettled.push(handle);
    else {
      const token = usableValue(view, handle);
      const key = token && hash(token).toHex();
      if (key) index.byHash.getOrInsert(key, []).push(handle);
    }
  }
  return index;
}

function checkFitsHeader({ name, value }: Credential): void {
  if (!/^[!-~]+$/.test(value)) throw invalidCredential(`${name} holds a space or a character outside ASCII`, GENERATE);
}

/** Tokens are compared by hash, so that the time taken reveals neither their length nor their content. */
function hash(token: string): Uint8Array {
  return createHash("sha256").update(token).digest();
}

/** Whether a handle failed to resolve because it was revoked or has expired. */
export function isWithdrawn(thrown: unknown): boolean {
  return thrown instanceof ToubaError && ["SecretHandleRevoked", "SecretHandleExpired"].includes(thrown.code);
}

export function tokenRequired(): ToubaError {
  return new ToubaError("InvalidCommandLine", "--auth-token-env is required", {
    help: "name the variable that holds a token, or give --identities a file with oidc",
  });
}

export function invalidCredential(message: string, help: string): ToubaError {
  return new ToubaError("InvalidServerCredential", message, { help });
}
