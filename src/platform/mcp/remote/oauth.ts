import {
  auth,
  checkResourceAllowed,
  computeScopeUnion,
  extractWWWAuthenticateParams,
  type FetchLike,
  type OAuthClientProvider,
} from "@modelcontextprotocol/client";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { parseJson } from "../../../core/json/parse_json.ts";
import { objectOf } from "../protocol.ts";
import type { TokenStore } from "./token_store.ts";

const REFRESH_TIMEOUT_MS = 30_000;

/** The SDK's warnings quote an authorisation server, which could quote a token. */
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

/** A server's refusal of a request, with where it says to log in. */
export class LoginRequired extends ToubaError {
  readonly challenge: ReturnType<typeof extractWWWAuthenticateParams>;

  constructor(store: TokenStore, response: Response) {
    const { server } = store;
    const needs = response.status === 403 ? "a login with a wider scope" : "a login";
    const { code, message, help } = store.isPerIdentity ? store.ownLoginMissing() : {
      code: "McpLoginRequired" as const,
      message: `the MCP server ${server} needs ${needs}`,
      help: `run: touba mcp login ${server}`,
    };
    super(code, message, { help });
    this.challenge = extractWWWAuthenticateParams(response);
  }
}

/** The SDK's view of a stored login. It can only refresh, and `touba mcp login` adds what it takes to begin a login. */
export function storedProvider(store: TokenStore, redirectUrl: string): OAuthClientProvider {
  return {
    redirectUrl,
    clientMetadata: {
      client_name: "Touba",
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
    },
    sdkLogger: SILENT,
    clientInformation: () => store.read().client,
    tokens: () => store.read().tokens,
    saveTokens: (tokens) => store.update({ tokens }),
    discoveryState: () => store.read().discovery,
    validateResourceURL: resourceOf,
    redirectToAuthorization() {},
    saveCodeVerifier() {},
    codeVerifier: () => "",
  };
}

/** The resource that a server's metadata names. It must cover the server's address, with or without a final slash. */
function resourceOf(serverUrl: string | URL, named?: string): Promise<URL | undefined> {
  const requestedResource = new URL(serverUrl);
  requestedResource.pathname = requestedResource.pathname.replace(/\/?$/, "/");
  if (named !== undefined && !checkResourceAllowed({ requestedResource, configuredResource: named })) {
    return Promise.reject(new Error(`its metadata is of another resource, ${named}`));
  }
  // The SDK sends text as it is. A `URL` would add a slash to a bare origin, and services compare the two exactly.
  return Promise.resolve(named as URL | undefined);
}

/**
 * Wraps `send` to normalise an authorisation server's answers. Some are URL-encoded, or use `null` or "" for absent
 * fields. A site may also answer every address that it does not know with its home page.
 */
export function withTidyAnswers(send: FetchLike): FetchLike {
  return async (url, init) => {
    const response = await send(url, init);
    if (!response.ok) return response;
    const text = await response.text();
    const given = parseJson(text) ??
      (init?.method === "POST" ? Object.fromEntries(new URLSearchParams(text)) : undefined);
    if (given === undefined) return new Response(null, { status: 404 });
    const fields = Object.fromEntries(
      Object.entries(objectOf(given)).filter(([, value]) => value !== null && value !== ""),
    );
    if (Array.isArray(fields.scope)) fields.scope = fields.scope.join(" ");
    if ("access_token" in fields) fields.token_type ??= "Bearer";
    return Response.json(fields);
  };
}

/** `send` with the stored token, which is refreshed when the server refuses it. */
export function withLogin(send: FetchLike, store: TokenStore, serverUrl: string): FetchLike {
  const { server } = store;
  let refreshing: Promise<void> | undefined;

  async function refresh(refused: string): Promise<void> {
    using _lock = await store.lock();
    // Another process may have refreshed the token while this one waited for the lock.
    if (store.read().tokens?.access_token !== refused) return;
    const outcome = await tryRefresh();
    // Some services need the scope repeated on a refresh and others refuse it, so both ways are tried.
    const final = outcome === "refused" && grantedScope() ? await tryRefresh(grantedScope()) : outcome;
    if (final !== "down") return;
    throw new ToubaError("McpServerUnreachable", `the login service of the MCP server ${server} is not answering`, {
      help: "try again later: the login is kept",
    });
  }

  function grantedScope(): string | undefined {
    const { tokens, scope, discovery } = store.read();
    return tokens?.scope || scope || discovery?.resourceMetadata?.scopes_supported?.join(" ");
  }

  async function tryRefresh(scope?: string): Promise<"refreshed" | "refused" | "down"> {
    // The SDK reports an outage as a refusal, so outages are detected here.
    let isDown = false;
    const fetchFn: FetchLike = async (url, init) => {
      isDown = true;
      const response = await send(url, { ...init, signal: AbortSignal.timeout(REFRESH_TIMEOUT_MS) });
      isDown = response.status >= 500 || response.status === 429;
      return response;
    };
    const provider = { ...storedProvider(store, "http://127.0.0.1/"), scopeForRefresh: () => scope };
    const result = await auth(provider, { serverUrl, fetchFn: withTidyAnswers(fetchFn) }).catch((thrown) => {
      if (thrown instanceof ToubaError) throw thrown;
    });
    return result === "AUTHORIZED" ? "refreshed" : isDown ? "down" : "refused";
  }

  function sendWith(token: string | undefined, url: string | URL, init?: RequestInit): Promise<Response> {
    const headers = new Headers(init?.headers);
    if (token !== undefined) headers.set("authorization", `Bearer ${token}`);
    return send(url, { ...init, headers });
  }

  return async (url, init) => {
    const { tokens } = store.read();
    let response = await sendWith(tokens?.access_token, url, init);
    if (response.status === 401 && tokens?.refresh_token) {
      await (refreshing ??= refresh(tokens.access_token).finally(() => refreshing = undefined));
      const renewed = store.read().tokens?.access_token;
      if (renewed !== tokens.access_token) {
        await response.body?.cancel();
        response = await sendWith(renewed, url, init);
      }
    }
    if (response.status !== 401 && response.status !== 403) return response;
    const refusal = new LoginRequired(store, response);
    const { scope, error } = refusal.challenge;
    if (response.status === 403 && error !== "insufficient_scope") return response;
    await response.body?.cancel();
    const wanted = computeScopeUnion(store.read().scope, scope);
    if (tokens && wanted !== store.read().scope) store.update({ scope: wanted });
    throw refusal;
  };
}
