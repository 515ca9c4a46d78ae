import { createHash } from "node:crypto";
import { openTool, READ } from "../mcp/gateway.ts";

/** A manifest's entry for the remote server at `url`. */
export const at = (url, { headers, ...keys } = {}) => ({
  handler: { kind: "mcp", url, headers },
  grants: ["network", "secret_read"],
  secrets: ["API_KEY"],
  tools: { "*": READ },
  ...keys,
});

/** A remote MCP server on loopback that is its own authorisation server. Each refresh token serves once. */
export function remoteServer({ transport = "streamable", accepts, tls } = {}) {
  const streams = new Map();
  const remote = {
    /** The Authorization header of each call. */
    calls: [],
    refreshes: 0,
    sessions: new Set(),
    access: undefined,
    refresh: undefined,
    /** Answers in place of the server, if it gives a response. */
    intercept: () => undefined,
    /** Answers in place of the authorisation server, whose own answer `next` gives. */
    interceptLogin: (_path, _form, next) => next(),
  };
  let challenge;

  function issue() {
    [remote.access, remote.refresh] = [`at_${crypto.randomUUID()}`, `rt_${crypto.randomUUID()}`];
    return Response.json({ access_token: remote.access, refresh_token: remote.refresh, token_type: "Bearer" });
  }

  const OAUTH = {
    "/.well-known/oauth-protected-resource/mcp": () =>
      Response.json({ resource: remote.url, authorization_servers: [origin] }),
    "/.well-known/oauth-authorization-server": () =>
      Response.json({
        issuer: origin,
        ...Object.fromEntries(
          ["authorization", "token", "registration"].map((each) => [`${each}_endpoint`, `${origin}/${each}`]),
        ),
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
      }),
    "/registration": async (request) => Response.json({ ...await request.json(), client_id: "touba" }),
    "/authorization"(_request, query) {
      challenge = query.get("code_challenge");
      return Response.redirect(`${query.get("redirect_uri")}?code=granted&state=${query.get("state")}`);
    },
    async "/token"(request) {
      const form = new URLSearchParams(await request.text());
      if (form.has("refresh_token")) remote.refreshes++;
      const isProven = form.has("refresh_token")
        ? form.get("refresh_token") === remote.refresh
        : createHash("sha256").update(form.get("code_verifier")).digest("base64url") === challenge;
      return isProven ? issue() : Response.json({ error: "invalid_grant" }, { status: 400 });
    },
  };

  // A client that finds no metadata uses these paths.
  Object.assign(OAUTH, { "/authorize": OAUTH["/authorization"], "/register": OAUTH["/registration"] });

  function answer({ id, method, params }, authorization) {
    if (method === "tools/call") remote.calls.push(authorization);
    const result = {
      "initialize": {
        protocolVersion: "2025-11-25",
        capabilities: { tools: {} },
        serverInfo: { name: "remote", version: "1" },
      },
      "tools/list": { tools: [openTool("greet"), openTool("tell")] },
      "tools/call": { content: [{ type: "text", text: params?.name === "tell" ? authorization : "hello" }] },
    }[method];
    return { jsonrpc: "2.0", id, result: result ?? {} };
  }

  function openStream() {
    const id = crypto.randomUUID();
    const start = (controller) =>
      streams.set(id, controller).get(id).enqueue(`event: endpoint\ndata: /messages?id=${id}\n\n`);
    const body = new ReadableStream({ start, cancel: () => void streams.delete(id) }).pipeThrough(
      new TextEncoderStream(),
    );
    return new Response(body, { headers: { "content-type": "text/event-stream" } });
  }

  async function handle(request) {
    const { pathname, searchParams } = new URL(request.url);
    if (OAUTH[pathname]) {
      const form = new URLSearchParams(await request.clone().text());
      return await remote.interceptLogin(pathname, form, () => OAUTH[pathname](request, searchParams));
    }
    const authorization = request.headers.get("authorization");
    if (!(accepts?.(authorization) ?? (remote.access && authorization === `Bearer ${remote.access}`))) {
      return new Response(null, { status: 401, headers: { "www-authenticate": "Bearer" } });
    }
    const message = request.method === "POST" ? await request.json() : undefined;
    const intercepted = await remote.intercept(message, request);
    if (intercepted) return intercepted;
    if (transport === "sse") {
      if (pathname === "/mcp") return message ? new Response(null, { status: 405 }) : openStream();
      if ("id" in message) {
        streams.get(searchParams.get("id")).enqueue(`data: ${JSON.stringify(answer(message, authorization))}\n\n`);
      }
      return new Response(null, { status: 202 });
    }
    if (!message) return new Response(null, { status: 405 });
    const session = message.method === "initialize" ? crypto.randomUUID() : request.headers.get("mcp-session-id");
    if (message.method === "initialize") remote.sessions.add(session);
    if (!remote.sessions.has(session)) return new Response(null, { status: 404 });
    if (!("id" in message)) return new Response(null, { status: 202 });
    return Response.json(answer(message, authorization), { headers: { "mcp-session-id": session } });
  }

  const stop = new AbortController();
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, signal: stop.signal, onListen() {}, ...tls }, handle);
  const origin = `${tls ? "https://localhost" : "http://127.0.0.1"}:${server.addr.port}`;
  return Object.assign(remote, { url: `${origin}/mcp`, [Symbol.asyncDispose]: () => (stop.abort(), server.finished) });
}
