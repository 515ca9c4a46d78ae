import * as oauth from "oauth4webapi";
import { createRemoteJWKSet, customFetch, errors, jwtVerify, type JWTVerifyOptions } from "jose";
import { isSecureUrl } from "../../../core/authority/manifest/servers.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import type { Oidc } from "../../../host/identities_file.ts";
import { trustingClient } from "../../../platform/egress/trusting_client.ts";
import { type Claims, CLOCK_TOLERANCE_S, signOnFailed } from "./claims.ts";

/** What a browser keeps between leaving for the provider and coming back. */
export interface PendingLogin {
  state: string;
  nonce: string;
  verifier: string;
}

type KeySet = ReturnType<typeof createRemoteJWKSet>;

/** Only asymmetric algorithms, because with a shared secret anyone who can verify a token can also forge one. */
const ALGORITHMS = ["RS", "PS", "ES"].flatMap((kind) => [256, 384, 512].map((bits) => kind + bits))
  .concat("EdDSA", "Ed25519");
/** A withdrawn key is trusted for at most `cacheMaxAge`. The library's own fetch for an unknown key is turned off. */
const KEY_SET = { cacheMaxAge: 60_000, cooldownDuration: Infinity };
/** Anyone can send a token with an unknown key, so after a short burst the keys are fetched once in each interval. */
const REFETCH = { burst: 5, intervalMs: 1000 };
const MAY_BE_A_NEW_KEY = ["unknown_key", "wrong_signature"];
const TIMEOUT_MS = 10_000;

/** An OpenID provider, found from its issuer when it is first needed. */
export class IdentityProvider {
  readonly #env = Deno.env.toObject();
  readonly #fetch = (address: string, init: object): Promise<Response> => {
    const url = new URL(address);
    if (!isSecureUrl(url)) throw new Error("it names an address that is not https");
    return fetch(url, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS), client: trustingClient(url, this.#env) });
  };
  /** The fetch above allows plain HTTP only to loopback. */
  readonly #options = { [oauth.customFetch]: this.#fetch, [oauth.allowInsecureRequests]: true };
  #found: Promise<{ metadata: oauth.AuthorizationServer; keys: KeySet }> | undefined;
  #nextRefetchAt = -Infinity;

  constructor(readonly issuer: string) {}

  /** Returns the claims of a token that this provider signed for `audience` and that is valid now. */
  async verify(token: string, { audience }: Oidc): Promise<Claims> {
    const { metadata: { issuer }, keys } = await this.#discover();
    const checks = { issuer, audience, algorithms: ALGORITHMS, requiredClaims: ["exp"] };
    const check = (): Promise<Claims> => verified(token, keys, { ...checks, clockTolerance: CLOCK_TOLERANCE_S });
    try {
      return await check().catch(async (thrown) => {
        if (!MAY_BE_A_NEW_KEY.includes(refusalOf(thrown)!) || !(keys.reloading || this.#mayRefetch())) throw thrown;
        await keys.reload();
        return await check();
      });
    } catch (thrown) {
      const reason = refusalOf(thrown);
      if (!reason) throw this.#unavailable(thrown);
      throw signOnFailed(reason, `the token was refused: ${reason.replaceAll("_", " ")}`);
    }
  }

  /** The address at which a person signs in, to come back to `redirectUri`. */
  async begin({ client_id, scopes }: Oidc, redirectUri: string): Promise<{ url: URL; pending: PendingLogin }> {
    const url = new URL((await this.#discover()).metadata.authorization_endpoint!);
    const [state, nonce] = [oauth.generateRandomState(), oauth.generateRandomNonce()];
    const verifier = oauth.generateRandomCodeVerifier();
    const query = {
      ...{ client_id: client_id!, redirect_uri: redirectUri, response_type: "code", state, nonce },
      scope: [...new Set(["openid", ...scopes])].join(" "),
      code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
    };
    for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
    return { url, pending: { state, nonce, verifier } };
  }

  /** The claims of the person whose browser came back to `callback`. */
  async finish(oidc: Oidc, secret: string | undefined, callback: URL, pending: PendingLogin): Promise<Claims> {
    const { metadata } = await this.#discover();
    const client = { client_id: oidc.client_id! };
    const takesBasic = metadata.token_endpoint_auth_methods_supported?.includes("client_secret_basic") ?? true;
    try {
      const response = await oauth.authorizationCodeGrantRequest(
        metadata,
        client,
        secret === undefined ? oauth.None() : (takesBasic ? oauth.ClientSecretBasic : oauth.ClientSecretPost)(secret),
        oauth.validateAuthResponse(metadata, client, callback, pending.state),
        callback.origin + callback.pathname,
        pending.verifier,
        this.#options,
      );
      const tokens = await oauth.processAuthorizationCodeResponse(metadata, client, response, {
        expectedNonce: pending.nonce,
      });
      const claims = oauth.getValidatedIdTokenClaims(tokens)!;
      if ((oidc.name_claim in claims && oidc.groups_claim in claims) || !metadata.userinfo_endpoint) return claims;
      // Some providers keep an ID token small, and give the rest only on request.
      const more = await oauth.userInfoRequest(metadata, client, tokens.access_token, this.#options);
      return { ...await oauth.processUserInfoResponse(metadata, client, claims.sub, more), ...claims };
    } catch (thrown) {
      // Only the error's code is shown, because the provider's message could quote the login's code or the client
      // secret.
      const said = /^[a-z_]{1,40}$/.exec(String((thrown as { error?: unknown }).error ?? ""))?.[0];
      throw signOnFailed("not_completed", `the provider did not sign you in${said ? `: it answered ${said}` : ""}`);
    }
  }

  #mayRefetch(): boolean {
    const [now, { burst, intervalMs }] = [performance.now(), REFETCH];
    if (now < this.#nextRefetchAt) return false;
    this.#nextRefetchAt = Math.max(this.#nextRefetchAt, now - burst * intervalMs) + intervalMs;
    return true;
  }

  #discover(): Promise<{ metadata: oauth.AuthorizationServer; keys: KeySet }> {
    const issuer = new URL(this.issuer);
    return this.#found ??= oauth.discoveryRequest(issuer, this.#options).then(async (response) => {
      const metadata = await oauth.processDiscoveryResponse(issuer, response);
      return {
        metadata,
        keys: createRemoteJWKSet(new URL(metadata.jwks_uri!), { ...KEY_SET, [customFetch]: this.#fetch }),
      };
    }).catch((thrown) => {
      this.#found = undefined;
      throw this.#unavailable(thrown);
    });
  }

  #unavailable(thrown: unknown): ToubaError {
    return new ToubaError(
      "SignOnUnavailable",
      `the provider at ${this.issuer} cannot be used: ${(thrown as Error).message}`,
      {
        help: "try again; if it lasts, the operator checks oidc.issuer and that the provider is up",
      },
    );
  }
}

/** A token need not name its key. If it does not, each of the provider's keys is tried. */
async function verified(token: string, keys: KeySet, checks: JWTVerifyOptions): Promise<Claims> {
  try {
    return (await jwtVerify(token, keys, checks)).payload;
  } catch (thrown) {
    if (!(thrown instanceof errors.JWKSMultipleMatchingKeys)) throw thrown;
    for await (const key of thrown) {
      try {
        return (await jwtVerify(token, key, checks)).payload;
      } catch (each) {
        if (!(each instanceof errors.JWSSignatureVerificationFailed)) throw each;
      }
    }
    throw new errors.JWSSignatureVerificationFailed();
  }
}

/** Why a token is invalid, or `undefined` if the fault is in fetching the provider's keys. */
function refusalOf(thrown: unknown): string | undefined {
  if (thrown instanceof errors.JWTExpired) return "expired";
  if (thrown instanceof errors.JWTClaimValidationFailed) return `wrong_${thrown.claim}`;
  if (thrown instanceof errors.JOSEAlgNotAllowed || thrown instanceof errors.JOSENotSupported) return "wrong_alg";
  if (thrown instanceof errors.JWKSNoMatchingKey) return "unknown_key";
  if (thrown instanceof errors.JWSSignatureVerificationFailed) return "wrong_signature";
  return thrown instanceof errors.JWSInvalid || thrown instanceof errors.JWTInvalid ? "malformed" : undefined;
}
