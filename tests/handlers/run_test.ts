import assert from "node:assert/strict";
import { finish, Folder, until } from "../support/touba.ts";
import { handler, isRunning, listen, sdkHandler, SECRET } from "./bench.ts";
import { OneTool } from "./one_tool.ts";

const SEARCH = `module examples.search

type SearchRequest
    query is Text

type SearchResult
    title is Text

tool SearchDatasets
    takes request as SearchRequest
    gives SearchResult
    requires network
`;

const SEARCH_HANDLER = `import { defineTool } from "@touba/sdk";

const searchDatasets = async ({ query }) => ({ title: "All about " + query });

await defineTool({
  toolRef: "tool:examples.search/SearchDatasets",
  inputSignature: [{ name: "request", type_ref: "type:examples.search/SearchRequest" }],
  outputType: "type:examples.search/SearchResult",
  requiredGrants: ["network"],
  run: async ({ request }) => {
    return await searchDatasets(request);
  },
});
`;

/** Deaf to SIGTERM, it starts a child on its own pipes and then spins. */
const STUBBORN = sdkHandler(
  `process.on("SIGTERM", () => {});
  const { pid } = spawn("sleep", ["600"], { stdio: "inherit" });
  writeFileSync("data/pids", process.pid + " " + pid + "\\n");
  for (;;);`,
  `import { spawn } from "node:child_process"; import { writeFileSync } from "node:fs"; import process from "node:process";`,
);

for (const command of ["deno", "node"]) {
  Deno.test(`${command}: a handler written with defineTool answers a run`, async () => {
    const binding = { handler: handler(command, ["handlers/search.mjs"]), grants: ["network"], timeout_ms: 60_000 };
    using folder = new Folder({
      "search.tb": SEARCH,
      "handlers/search.mjs": SEARCH_HANDLER,
      "m.json": { manifest_version: "touba-manifest-v1", bindings: { "tool:examples.search/SearchDatasets": binding } },
    });
    if (command === "node") assert.equal((await folder.touba(["sdk", "install"])).code, 0);
    const inputs = ["--inputs-json", '{"request":{"query":"parks"}}'];
    const { stdout, stderr } = await folder.touba([
      "run",
      "search.tb",
      "--manifest",
      "m.json",
      ...inputs,
      "--output",
      "result",
    ]);
    assert.deepEqual(JSON.parse(stdout || "null"), { title: "All about parks" }, stderr);
  });

  Deno.test(`${command}: neither logging nor an exception's words are shown or stored`, async () => {
    const body = `console.log("chatter"); console.error("chatter", context.env.API_KEY);
      throw new Error("chatter GET /v1?key=" + context.env.API_KEY);`;
    using folder = new OneTool(command, sdkHandler(body), {
      grants: ["secret_read"],
      secrets: ["API_KEY"],
      files: {
        "s.json": { secrets_version: "touba-secrets-v1", secrets: { API_KEY: { source: "env", name: "KEY" } } },
      },
    });
    const { reason, stdout, stderr } = await folder.run({ env: { KEY: SECRET } }, "--secrets", "s.json");
    assert.equal(reason, "ToolHandlerReportedError");
    assert.match(stderr, /UnhandledHandlerError/);
    for (const text of [stdout, stderr, ...folder.files(".touba").map((file) => folder.read(file))]) {
      assert.doesNotMatch(text, /chatter|7Qx9/);
    }
  });

  for (const [signal, status] of [["SIGINT", 5], ["SIGKILL", 137]] as const) {
    Deno.test(`${command}: a spinning handler and its child end when Touba gets ${signal}`, async () => {
      using folder = new OneTool(command, STUBBORN, {
        keep_alive: true,
        grants: ["process", "filesystem_write"],
        files: { "data/pids": "" },
        ...command === "deno" && { sandbox: { required: false, write_paths: ["data"] } },
      });
      const touba = folder.startRun();
      await until(() => folder.read("data/pids").endsWith("\n"), "the handler spins");
      const pids = folder.read("data/pids").split(" ").map(Number);
      assert.ok(pids.every(isRunning));
      touba.kill(signal);
      assert.equal((await finish(touba)).code, status);
      await until(() => !pids.some(isRunning), "both are gone");
    });
  }
}

Deno.test("a handler goes through the host's proxy only once env lists it", async () => {
  await using server = listen(() => new Response("direct"));
  await using proxy = listen(() => new Response("by proxy"));
  const source = sdkHandler(`return await (await fetch("${server.url}")).text();`);
  for (const [env, expected] of [[[], "direct"], [["HTTP_PROXY"], "by proxy"]]) {
    using folder = new OneTool("deno", source, { env, grants: ["network"] });
    assert.equal((await folder.run({ env: { HTTP_PROXY: proxy.url } })).result, expected);
  }
});

Deno.test("a deno handler runs when Touba has no HOME", async () => {
  using folder = new OneTool("deno", sdkHandler("return request;"));
  // A checkout needs to be told where its own packages are cached.
  const { denoDir } = JSON.parse((await finish(folder.spawn([Deno.execPath(), "info", "--json"]))).stdout);
  const kept = Object.entries(Deno.env.toObject()).filter(([name]) => /^(PATH|NPM_CONFIG_REGISTRY)$/i.test(name));
  const { result, stderr } = await folder.run({
    clearEnv: true,
    env: { ...Object.fromEntries(kept), DENO_DIR: denoDir },
  });
  assert.equal(result, "go", stderr);
});

Deno.test("a cache that others could have filled is not used", async () => {
  using folder = new OneTool("deno", sdkHandler("return request;"));
  const cache = folder.path(`tmp/touba-deno-${Deno.uid()}`);
  Deno.mkdirSync(cache, { recursive: true });
  Deno.chmodSync(cache, 0o777);
  const { reason, stderr } = await folder.run({ env: { TMPDIR: folder.path("tmp") } });
  assert.equal(reason, "ToolHandlerProcessError");
  assert.match(stderr, /not private/);
});

Deno.test("a dry run reports a handler's file or command that is missing", async () => {
  using noFile = new OneTool("deno", "");
  Deno.removeSync(noFile.path("handlers/work.mjs"));
  using noCommand = new OneTool("no-such-program", "");
  for (const [folder, cause] of [[noFile, /no such file/], [noCommand, /was not found/]]) {
    const { code, errors, tools } = await folder.run({}, "--dry-run");
    assert.deepEqual([code, errors[0].code, tools[0].allowed], [1, "ToolHandlerProcessError", false]);
    assert.match(errors[0].message, cause);
  }
});
