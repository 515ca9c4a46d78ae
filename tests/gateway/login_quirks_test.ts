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
