/** Runs inside the network namespace that team_test.ts makes, in a folder that has a certificate for localhost. */
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { remoteServer } from "../../gateway/remote.ts";
import { openTool } from "../../mcp/gateway.ts";
import { Reader, stepsOf } from "../../support/guide.ts";

const [ISSUER, GATEWAY] = ["https://localhost:9443", "https://localhost:8443"];
const ENV = { CONSOLE_SECRET: "tb_console_secret_4Rw8Yt", MY_GITHUB_TOKEN: "ghp_operator7Qx9Lm2Vw4Kd8" };
const ANAS_KEY = "ghp_ana3Xv7Pm6Nw4Tz8Kd2Lq";

Deno.chdir(Deno.args[0]);
await using github = remoteServer({ accepts: () => true });
github.intercept = (message) =>
  message?.method === "tools/list" &&
  Response.json({
    jsonrpc: "2.0",
    id: message.id,
    result: { tools: [openTool("get_issue"), openTool("create_issue")] },
  });
await using provider = new Deno.Command("node", {
  args: [join(import.meta.dirname, "provider.mjs"), ISSUER, GATEWAY],
  env: ENV,
  stdout: "piped",
}).spawn();
await provider.stdout.getReader().read();

const OWN_TLS = `{\n admin off\n auto_https disable_redirects\n}\n${GATEWAY} {\n tls ${resolve("cert")} ${
  resolve("key")
}`;
const onLoopback = (text) =>
  text.replace(/^touba.example.com \{/, OWN_TLS).replaceAll("https://touba.example.com", GATEWAY)
    .replaceAll("https://login.example.com", ISSUER).replaceAll("https://api.githubcopilot.com/mcp/", github.url);
using reader = new Reader(resolve("gateway"), ENV);
await reader.follow(stepsOf("docs/guides/team.md").map((step) => ({ ...step, text: onLoopback(step.text) })));

const { chromium } = createRequire(`${Deno.env.get("PACKAGES")}/`)("playwright-core");
await using cleanUp = new AsyncDisposableStack();
const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
cleanUp.defer(() => browser.close());
const newPage = () => browser.newPage({ ignoreHTTPSErrors: true });

async function signInAtProvider(page, name) {
  await page.locator("[name=login]").fill(name);
  await page.locator("[name=password]").fill("any");
  await page.getByRole("button", { name: "Sign-in" }).click();
  await page.getByRole("button", { name: "Continue" }).click();
}

/** The official SDK's client, which knows nothing but the gateway's address. */
async function connectAs(name) {
  const back = Promise.withResolvers();
  await using callback = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, ({ url }) => {
    back.resolve(new URL(url).searchParams);
    return new Response("done");
  });
  const redirectUrl = `http://127.0.0.1:${callback.addr.port}/callback`;
  const kept = {};
  const keeping = (...names) =>
    names.flatMap((
      each,
    ) => [[each, () => kept[each]], [
      `save${each[0].toUpperCase()}${each.slice(1)}`,
      (value) => void (kept[each] = value),
    ]]);
  const authProvider = {
    redirectUrl,
    clientMetadata: {
      redirect_uris: [redirectUrl],
      token_endpoint_auth_method: "none",
      grant_types: ["authorization_code"],
    },
    ...Object.fromEntries(keeping("clientInformation", "tokens", "codeVerifier", "discoveryState")),
    async redirectToAuthorization(url) {
      const page = await newPage();
      await page.goto(url.href);
      await signInAtProvider(page, name);
      await back.promise;
      await page.close();
    },
  };
  const transport = () => new StreamableHTTPClientTransport(new URL(`${GATEWAY}/mcp`), { authProvider });
  const [first, client] = [transport(), new Client({ name: "test", version: "1" })];
  await assert.rejects(new Client({ name: "test", version: "1" }).connect(first), UnauthorizedError);
  await first.finishAuth(await back.promise);
  await client.connect(transport());
  cleanUp.defer(() => client.close());
  return async (name) => (await client.callTool({ name })).content[0].text;
}

const call = await connectAs("ana");
const [address] = /https:\S+keys/.exec(await call("get_issue"));
const page = await newPage();
await page.goto(address);
await page.getByRole("link", { name: "Sign in with your organisation" }).click();
await signInAtProvider(page, "ana");
await page.getByLabel("Your key").fill(ANAS_KEY);
await page.getByRole("button", { name: "Store" }).click();
await page.getByText("Your key is stored.").waitFor();
assert.ok((await page.context().cookies()).find(({ name }) => name.startsWith("touba_session")).secure);
assert.equal(await call("get_issue"), "hello");

const write = call("create_issue");
await page.getByRole("link", { name: /Inbox/ }).click();
await page.getByRole("button", { name: /^Approve/ }).first().click();
assert.equal(await write, "hello");
assert.deepEqual(github.calls, Array(2).fill(`Bearer ${ANAS_KEY}`));

await assert.rejects(connectAs("guest"), /403|no group/);
const guest = await newPage();
await guest.goto(`${GATEWAY}/console/sign-on`);
await signInAtProvider(guest, "guest");
await guest.getByText("is in no group that may use this server").waitFor();
