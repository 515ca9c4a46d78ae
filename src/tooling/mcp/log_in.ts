import {
  auth,
  computeScopeUnion,
  type FetchLike,
  IssuerMismatchError,
  type OAuthClientProvider,
  OAuthError,
} from "@modelcontextprotocol/client";
import type { McpHandler } from "../../core/authority/manifest/manifest.ts";
import { isSecureUrl } from "../../core/authority/manifest/servers.ts";
import { serverIn } from "../../core/authority/servers/server_refs.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { unlessAborted } from "../../core/runtime/clock.ts";
import { publicText } from "../../core/runtime/gate/outcome.ts";
import { Connection } from "../../platform/mcp/connection.ts";
import { guardedFetch } from "../../platform/mcp/remote/guarded_fetch.ts";
import { LoginRequired, storedProvider, withTidyAnswers } from "../../platform/mcp/remote/oauth.ts";
import { urlOf } from "../../platform/mcp/remote/remote_server.ts";
import { type Login, TokenStore } from "../../platform/mcp/remote/token_store.ts";
import { type BoundServer, MIN_MESSAGE_BYTES } from "../../platform/mcp/transport.ts";
import { secretsOf } from "./survey_server.ts";

export interface LoginRequest {
  callback: LoginCallback;
  /**
   * The OAuth client and its secret's handle, if the server has no dynamic registration. Defaults to its
   * `login_client`.
   */
  client?: { id: string; secret?: string };
  /** The address of a document that describes the client, for a server that takes one as its id. */
  clientMetadataUrl?: string;
  scope?: string;
  signal: AbortSignal;
  /** Shows the person where to go. */
  onAddress(url: URL): void;
}

const LOGIN_TIMEOUT_MS = 10 * 60_000;

/**
 * Runs the protocol's authorisation flow, and returns the file that now holds the tokens. A failure changes nothing.
 */
export async function logIn(bound: BoundServer, request: LoginRequest): Promise<string> {
  const handler = bound.binding.handler as McpHandler;
  const store = new TokenStore(bound, handler.server!);
  const signal = AbortSignal.any([request.signal, AbortSignal.timeout(LOGIN_TIMEOUT_MS)]);
  const send = guardedFetch(bound.binding, { maxBytes: () => MIN_MESSAGE_BYTES });
  const fetchFn: FetchLike = withTidyAnswers((url, init) => send(url, { ...init, signal }));
  try {
    const challenge = await unlessAborted(signal, challengeOf(bound));
    const { callback, client = serverIn(bound)!.login_client } = request;
    const secret = client?.secret && bound.secrets.current().resolve(client.secret, Date.now());
    const login: Login = {
      client: client && { client_id: client.id, client_secret: secret },
      scope: computeScopeUnion(store.read().scope, challenge?.scope, request.scope),
    };
    let codeVerifier = "";
    let excused: IssuerMismatchError | undefined;
    const provider: OAuthClientProvider = {
      ...storedProvider(store, callback.url),
      clientMetadataUrl: request.clientMetadataUrl,
      state: () => callback.state,
      clientInformation: () => login.client,
      saveClientInformation: (client) => void (login.client = client),
      tokens: () => undefined,
      saveTokens: (tokens) => void (login.tokens = tokens),
      discoveryState: () => login.discovery,
      saveDiscoveryState(discovery): void {
        // The SDK can only skip its issuer check entirely, and a second discovery could name yet another issuer.
        if (excused && discovery.authorizationServerMetadata?.issuer !== excused.received) throw excused;
        login.discovery = discovery;
      },
      codeVerifier: () => codeVerifier,
      saveCodeVerifier: (verifier) => void (codeVerifier = verifier),
      redirectToAuthorization(url): void {
        if (!isSecureUrl(url)) throw new Error("its page for logging in is not at an https address");
        request.onAddress(url);
      },
    };
    const serverUrl = urlOf(handler, secretsOf(bound));
    const options = { serverUrl, resourceMetadataUrl: challenge?.resourceMetadataUrl, scope: login.scope, fetchFn };
    await auth(provider, options).catch((thrown) => {
      if (!(thrown instanceof IssuerMismatchError && isHarmless(thrown, serverUrl))) throw thrown;
      excused = thrown;
      return auth(provider, { ...options, skipIssuerMetadataValidation: true });
    });
    const answer = await unlessAborted(signal, callback.answer);
    const authorizationCode = answer.get("code");
    if (authorizationCode === null) throw new Error(`it answered ${answer.get("error") ?? "with no code"}`);
    await auth(provider, { ...options, authorizationCode, iss: answer.get("iss") ?? undefined });
    store.update(login);
    return store.path;
  } catch (thrown) {
    if (thrown instanceof ToubaError) throw thrown;
    // Only the error's code is shown, because an authorisation server's message could quote the code that it was sent.
    const why = thrown instanceof OAuthError ? `it answered ${thrown.code}` : (thrown as Error).message;
    const message = `the login to ${handler.server} failed: ${
      publicText(bound.secrets.current(bound.identity).guard, why)
    }`;
    throw new ToubaError("McpLoginFailed", message, {
      help: "if the server registers no clients by itself, register one, and give it with --client-id and --port",
    });
  }
}

function isHarmless({ expected, received }: IssuerMismatchError, serverUrl: string): boolean {
  if (received === `${expected}/`) return true;
  // Under the 2025-03-26 revision a server is its own authorisation server, and may name any of its paths as issuer.
  return [expected, received].every((issuer) => URL.parse(issuer ?? "")?.origin === new URL(serverUrl).origin);
}

/**
 * The login challenge that the server sends when it refuses a client. A server that refuses only calls gives none here.
 */
async function challengeOf(bound: BoundServer): Promise<LoginRequired["challenge"] | undefined> {
  const connection = new Connection(bound, secretsOf(bound));
  try {
    await connection.list("tools");
    return undefined;
  } catch (thrown) {
    if (thrown instanceof LoginRequired) return thrown.challenge;
    throw thrown;
  } finally {
    await connection.stop({ atOnce: false });
  }
}

/** The address that the browser comes back to, and the query that it brings with `state`. */
export interface LoginCallback {
  url: string;
  state: string;
  answer: Promise<URLSearchParams>;
}

/** Any page in the browser can send a request here, so only the one that carries the right `state` counts. */
export function listenForCallback(port = 0): LoginCallback & AsyncDisposable {
  const state = crypto.randomUUID();
  const { promise: answer, resolve } = Promise.withResolvers<URLSearchParams>();
  const server = Deno.serve({ hostname: "127.0.0.1", port, onListen() {} }, ({ url }) => {
    const { searchParams } = new URL(url);
    if (searchParams.get("state") !== state) {
      return new Response("This is not the login that Touba began.\n", { status: 400 });
    }
    resolve(searchParams);
    return new Response("You can close this page, and go back to the terminal.\n");
  });
  const url = `http://127.0.0.1:${server.addr.port}/callback`;
  return { url, state, answer, [Symbol.asyncDispose]: () => server.shutdown() };
}
