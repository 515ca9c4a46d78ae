import assert from "node:assert/strict";
import { parseManifest } from "../../src/core/authority/manifest/manifest.ts";
import { guardedFetch } from "../../src/platform/mcp/remote/guarded_fetch.ts";
import { listen } from "../handlers/bench.ts";

const ADDRESSES = { "inward.example": ["127.0.0.1"], "db.corp.example": ["203.0.113.7", "10.0.0.5"] };

function fetchFor(url, network_hosts?, env = {}) {
  const servers = { s: { handler: { kind: "mcp", url }, grants: ["network"], sandbox: { network_hosts } } };
  const manifest = parseManifest(JSON.stringify({ manifest_version: "touba-manifest-v1", servers }), "m.json");
  const resolve = (name) =>
    name === "lost.example" ? Promise.reject(new Error()) : Promise.resolve(ADDRESSES[name] ?? ["203.0.113.7"]);
  return guardedFetch(manifest.value.servers.get("s"), { maxBytes: () => 1000 }, { env, resolve });
}

/** Whether the request would leave, or why not. `fetch` is replaced, so nothing leaves even if a check is lost. */
async function verdict(send, address) {
  const real = globalThis.fetch;
  globalThis.fetch = () => Promise.resolve(new Response(null));
  try {
    return await send(address).then(() => "sent", ({ code, message }) => `${code}: ${message}`);
  } finally {
    globalThis.fetch = real;
  }
}

Deno.test("a remote server cannot send Touba to plain HTTP, or to this machine under any name", async () => {
  const send = fetchFor("https://wiki.example/mcp");
  const local = [
    "localhost",
    "localhost.",
    "127.0.0.1",
    "127.1",
    "0.0.0.0",
    "[::]",
    "[::ffff:127.0.0.1]",
    "inward.example",
  ];
  for (const address of ["http://wiki.example", "http://127.0.0.1", ...local.map((host) => `https://${host}`)]) {
    assert.match(await verdict(send, address), /^ToolHandlerSandboxAccessDenied: .*plain HTTP or on this/, address);
  }
  for (const host of ["wiki.example", "login.example", "db.corp.example"]) {
    assert.equal(await verdict(send, `https://${host}/token`), "sent");
  }
  assert.match(await verdict(send, "https://lost.example"), /^McpServerUnreachable/);
  assert.equal(await verdict(fetchFor("http://localhost:1/mcp"), "http://127.0.0.1:2"), "sent");
  assert.equal(await verdict(fetchFor("https://inward.example/mcp"), "https://inward.example/mcp"), "sent");
});

Deno.test("a listed name that leads to a private address needs that address listed too, as for a process", async () => {
  const url = "https://db.corp.example/mcp";
  assert.match(await verdict(fetchFor(url, ["db.corp.example"]), url), /not public/);
  assert.equal(await verdict(fetchFor(url, ["db.corp.example", "10.0.0.5:443"]), url), "sent");
  assert.equal(await verdict(fetchFor(url, ["db.corp.example"], { HTTPS_PROXY: "proxy.example" }), url), "sent");
});

Deno.test("a redirect is handed back and not followed, so that its address is checked like any other", async () => {
  await using other = listen();
  await using remote = listen(() => Response.redirect(other.url, 307));
  const response = await fetchFor(remote.url)(remote.url, { redirect: "follow" });
  await response.text();
  assert.deepEqual([response.status, other.heard], [307, []]);
});
