import assert from "node:assert/strict";
import { NO_PROGRAM, withServerTools } from "../../src/core/authority/servers/server_tools.ts";
import { LeakGuard } from "../../src/core/authority/leaks/leak_guard.ts";
import { ProcessHandlers } from "../../src/platform/handlers/process_handlers.ts";
import { McpHandlers } from "../../src/platform/mcp/mcp_handlers.ts";
import { loadManifest } from "../../src/platform/project/load_manifest.ts";
import { benchFor, sdkHandler } from "../handlers/bench.ts";
import { until } from "../support/touba.ts";
import { dataOf, gatewayFolder, READ, scripted } from "./gateway.ts";
import { isRunning } from "./support.ts";

const server = (keys = {}) => scripted("a", { grants: [], secrets: [], ...keys });

/** One scripted server behind the real handlers, called as the gate would call it. */
async function open(poolLimits = {}, serverIdleMs = undefined) {
  const folder = gatewayFolder({ a: server() }, { a: { tools: ["act", "other"] } });
  await folder.mustPin();
  const secrets = { current: () => ({ guard: new LeakGuard([]) }), watch() {} };
  const site = {
    secrets,
    protectedPaths: { unreadable: [], unwritable: [] },
    reservedVariables: new Set(),
    poolLimits,
  };
  const handlers = new McpHandlers({ secrets, serverIdleMs }, new ProcessHandlers(site));
  let manifest;
  function load(keys) {
    folder.write("touba.manifest.json", { manifest_version: "touba-manifest-v1", servers: { a: server(keys) } });
    manifest = loadManifest(folder.path("touba.manifest.json")).manifest;
    handlers.retain(manifest);
  }
  async function call(initiator, args = {}) {
    const tool = withServerTools(NO_PROGRAM, manifest).declarations[0];
    const dispatch = {
      ...{ manifest, tool, binding: manifest.value.bindings.get(tool.ref), args, caller: { initiator }, secrets: {} },
      request: { execution_context: {} },
      signal: new AbortController().signal,
    };
    return await (await handlers.reserve(dispatch)).dispatch(dispatch);
  }
  const pidOf = async (...given) => dataOf((await call(...given)).response.value.content[0]).pid;
  load();
  return {
    ...{ folder, load, call, pidOf },
    async [Symbol.asyncDispose]() {
      await handlers.close();
      folder[Symbol.dispose]();
    },
  };
}

const ends = (pid) => until(async () => !await isRunning(pid), "the process ends");

Deno.test("a changed rule keeps a server's process, and a changed launch ends it once its call is done", async () => {
  await using pool = await open();
  const first = await pool.pidOf("ann");
  pool.load({ approval_policy: {}, timeout_ms: 30_000, tools: { "*": READ, "other": false } });
  assert.equal(await pool.pidOf("ann"), first);

  const underWay = pool.pidOf("ann", { until: "go" });
  pool.load({ handler: { variables: { REGION: "north" } } });
  const second = await pool.pidOf("ann");
  assert.notEqual(second, first);
  pool.folder.write("go", "");
  assert.equal(await underWay, first);
  await ends(first);
  pool.load({ tools: {} });
  await ends(second);
});

Deno.test("at the cap the least recently used server goes, and a call fails if all stay busy", async () => {
  await using pool = await open({ maxProcesses: 2, waitMs: 2500 });
  const [ann, bob] = [await pool.pidOf("ann"), await pool.pidOf("bob")];
  assert.notEqual(ann, bob);
  await pool.pidOf("ann");
  const cat = await pool.pidOf("cat");
  assert.deepEqual([await isRunning(ann), await isRunning(bob)], [true, false]);

  const busy = ["ann", "cat"].map((name) => pool.pidOf(name, { until: "go" }));
  const refused = await pool.call("bob");
  assert.deepEqual([refused.kind, refused.error?.code], ["unsent", "ProcessLimitReached"]);
  const waiting = pool.pidOf("bob");
  pool.folder.write("go", "");
  assert.deepEqual(await Promise.all(busy), [ann, cat]);
  assert.ok(![ann, bob, cat].includes(await waiting));
});

Deno.test("a server ends after its idle_ms or the host's, and the next call starts another", async () => {
  await using pool = await open({}, 50);
  await ends(await pool.pidOf("ann", { sleep: 200 }));
  await using patient = await open({}, 3_600_000);
  patient.load({ idle_ms: 50 });
  await ends(await patient.pidOf("ann"));
  await patient.pidOf("ann");
});

Deno.test("a handler that is kept alive serves one identity, under the same cap", async () => {
  await using bench = benchFor("deno", sdkHandler("return createToolResult(id);", "const id = crypto.randomUUID();"), {
    keepAlive: true,
    site: { poolLimits: { maxProcesses: 2 } },
  });
  async function processOf(initiator) {
    const call = { ...bench.dispatchOf("x"), caller: { initiator } };
    return (await (await bench.handlers.reserve(call)).dispatch(call)).response.value;
  }
  const [ann, bob] = [await processOf("ann"), await processOf("bob")];
  assert.notEqual(ann, bob);
  await processOf("cat");
  assert.equal(await processOf("bob"), bob);
  assert.notEqual(await processOf("ann"), ann);
});

Deno.test("a binding that changes again and again leaves no groups of processes behind", async () => {
  await using bench = benchFor("deno", sdkHandler("return createToolResult(1);"), { keepAlive: true });
  const { handlers, manifest } = bench;
  await bench.call("x");
  handlers.retain(manifest);
  assert.equal(handlers.groupCount, 1);
  const without = { ...manifest, value: { ...manifest.value, bindings: new Map() } };
  handlers.retain(without);
  await until(() => handlers.pool.size === 0, "the process has ended");
  handlers.retain(without);
  assert.equal(handlers.groupCount, 0);
  handlers.retain(manifest);
  assert.equal((await bench.call("x")).kind, "answered");
});
