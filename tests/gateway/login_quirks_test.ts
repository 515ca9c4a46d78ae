/** Authorisation servers as they really are. */
import assert from "node:assert/strict";
import { FILES, gatewayFolder } from "../mcp/gateway.ts";
import { at, remoteServer } from "./remote.ts";

async function logIn(folder) {
  const login = folder.start(["mcp", "login", "wiki", ...FILES]);
  for await (const url of login.stdout.pipeThrough(new TextDecoderStream())) await (await fetch(url.trim())).text();
  return { stderr: await new Response(login.stderr).text(), code: (await login.status).code };
}

const editing = (path, edit) => async (asked, _form, next) =>
  asked.includes(path) ? edit(await (await next()).json()) : next();

Deno.test("an issuer may differ by a final slash, and in no other way", async () => {
  await using remote = remoteServer();
  await using service = remoteServer();
  const { origin } = new URL(service.url);
  remote.interceptLogin = editing("protected", (own) => Response.json({ ...own, authorization_servers: [origin] }));
  using folder = gatewayFolder({ wiki: at(remote.url) }, {});
  // The last names another issuer only when it is asked again.
  for (const [issuers, code] of [[[`${origin}/`], 0], [[`${origin}/a`], 1], [[`${origin}/`, "https://a.example"], 1]]) {
    const issuer = () => issuers.length > 1 ? issuers.shift() : issuers[0];
    service.interceptLogin = editing("authorization-server", (own) => Response.json({ ...own, issuer: issuer() }));
    const { stderr, code: exit } = await logIn(folder);
    assert.equal(exit, code, stderr);
  }
});

Deno.test("a token comes as a form or with nulls, and a refresh may want its scope, or fail for a while", async () => {
  await using remote = remoteServer();
  using folder = gatewayFolder({ wiki: at(remote.url) }, {});
  remote.interceptLogin = editing("/token", (own) => new Response(new URLSearchParams({ ...own, scope: "read" })));
  assert.equal((await logIn(folder)).code, 0);
  await folder.mustPin();
  await using touba = await folder.serve();
  const afterExpiry = async (interceptLogin) => {
    Object.assign(remote, { access: "expired", interceptLogin });
    return (await touba.call("greet")).text;
  };
  const wantingScope = (_path, form, next) =>
    form.get("scope") === "read" ? next() : Response.json({ error: "invalid_request" }, { status: 400 });
  assert.equal(await afterExpiry(wantingScope), "hello");
  assert.match(
    await afterExpiry(() => new Response(null, { status: 503 })),
    /^McpServerUnreachable: the login service/,
  );
  const withNulls = editing(
    "/token",
    (own) => Response.json({ ...own, scope: null, id_token: null, expires_in: null }),
  );
  assert.equal(await afterExpiry(withNulls), "hello");
});

Deno.test("a login survives nulls and pages in discovery, a resource's final slash, and a loose token", async () => {
  await using remote = remoteServer();
  const { origin } = new URL(remote.url);
  using folder = gatewayFolder({ wiki: at(remote.url) }, {});
  const changing = (path, fields) => editing(path, (own) => Response.json({ ...own, ...fields }));
  const page = () => new Response("<html>", { headers: { "content-type": "text/html" } });
  const cases = {
    nulls: [changing("authorization-server", { scopes_supported: null, revocation_endpoint: null }), remote.url],
    nullsOfResource: [changing("protected", { scopes_supported: null }), remote.url],
    page: [editing("authorization-server", page), remote.url],
    slash: [changing("protected", { resource: `${remote.url}/` }), `${remote.url}/`],
    origin: [changing("protected", { resource: origin }), origin],
    other: [changing("protected", { resource: `${remote.url}/other` }), "failed"],
    elsewhere: [changing("protected", { resource: "https://a.example/mcp" }), "failed"],
    token: [changing("/token", { token_type: undefined, scope: ["read", "write"] }), remote.url],
  };
  const [got, expected] = [{}, {}];
  for (const [name, [intercept, resource]] of Object.entries(cases)) {
    remote.interceptLogin = (path, form, next) => {
      if (path === "/token") got[name] = form.get("resource");
      return intercept(path, form, next);
    };
    if ((await logIn(folder)).code !== 0) got[name] = "failed";
    expected[name] = resource;
  }
  assert.deepEqual(got, expected);
});

Deno.test("a refresh that gives an empty refresh token keeps the old one", async () => {
  await using remote = remoteServer();
  using folder = gatewayFolder({ wiki: at(remote.url) }, {});
  await logIn(folder);
  await folder.mustPin();
  await using touba = await folder.serve();
  const { refresh } = remote;
  remote.interceptLogin = editing("/token", (own) => Response.json({ ...own, refresh_token: "" }));
  for (let times = 0; times < 2; times++) {
    Object.assign(remote, { access: "expired", refresh });
    assert.equal((await touba.call("greet")).text, "hello");
  }
});
