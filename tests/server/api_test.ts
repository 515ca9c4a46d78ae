import assert from "node:assert/strict";
import { RunningServer, TOKEN } from "./running_server.ts";
import { ACCOUNTS, API_KEY, begin, effects, FILES, HOOK_KEY, PROGRAM, reaches, run, serveShop, shop } from "./shop.ts";

Deno.test("the API", async (t) => {
  using folder = shop();
  await using server = await serveShop(folder, "--max-body-bytes", "2000");

  await t.step("listens on loopback, at the port that it prints", async () => {
    assert.match(server.url, /^http:\/\/127\.0\.0\.1:[1-9]\d*$/);
    assert.deepEqual((await server.ask("GET", "/health", { token: null })).json, { status: "ok" });
    assert.equal((await server.ask("HEAD", "/health", { token: null })).status, 200);
  });

  await t.step("accepts a run, and gives its result later or at once", async () => {
    const { status, json, headers } = await server.post("/runs", { entry: "Once", inputs: { label: "été" } });
    assert.deepEqual([status, headers.get("location")], [202, `/runs/${json.run_id}`]);
    const ended = await reaches(server, json.run_id, "success");
    assert.deepEqual([ended.schema_version, ended.result], ["touba-run-result-v1", "été"]);
    assert.equal((await run(server, "function:shop/Double", { n: 21 })).result, 42);
  });

  await t.step("refuses each bad request with its status and code, and starts nothing", async () => {
    const before = await server.get("/runs");
    const double = { entry: "Double", inputs: { n: 1 } };
    const chunked = () => ReadableStream.from(Array.from({ length: 3 }, () => new Uint8Array(900).fill(32)));
    const cases = [
      [401, "Unauthenticated", "POST /runs", { body: double, token: null }],
      [401, "Unauthenticated", "POST /runs", { body: double, token: TOKEN.slice(0, -1) }],
      [401, "Unauthenticated", "GET /runs", { token: HOOK_KEY }],
      [401, "Unauthenticated", "GET /runs", { token: API_KEY }],
      [404, "RouteNotFound", "GET /nowhere"],
      [404, "RouteNotFound", "POST /hooks/order"],
      [404, "RunNotFound", "GET /runs/%E0%A4%A"],
      [404, "RunNotFound", "GET /runs/none/events"],
      [404, "RunNotFound", "POST /runs/none/cancel"],
      [404, "RunNotFound", "POST /runs/none/answers", { body: { id: "x", text: "" } }],
      [405, "MethodNotAllowed", "DELETE /runs"],
      [404, "EntryNotFound", "POST /runs", { body: { entry: "Hidden" } }],
      [404, "EntryNotFound", "POST /runs", { body: { entry: "tool:shop/Work", inputs: { label: "x" } } }],
      [400, "InvalidRequest", "POST /runs"],
      [400, "InvalidRequest", "POST /runs", { body: "{" }],
      [400, "InvalidRequest", "POST /runs", { body: [] }],
      [400, "InvalidRequest", "POST /runs", { body: new Uint8Array([0xff, 0xfe]) }],
      [400, "InvalidRequest", "POST /runs", { body: { ...double, initiator: "accounts" } }],
      [400, "InvalidRequest", "POST /runs?wait=yes", { body: double }],
      [400, "InvalidRequest", "POST /runs?wiat=true", { body: double }],
      [400, "InvalidRequest", "POST /runs", { body: double, headers: { "idempotency-key": "k".repeat(256) } }],
      [400, "InvalidRequest", "GET /runs?limit=0"],
      [400, "InvalidRequest", "GET /runs?limit=501"],
      [400, "InvalidRequest", "GET /approvals?cursor=1"],
      [400, "NestingTooDeep", "POST /runs", { body: "[".repeat(500) }],
      [413, "RequestBodyTooLarge", "POST /runs", { body: " ".repeat(2001) }],
      [413, "RequestBodyTooLarge", "POST /runs", { body: chunked() }],
      [422, "EntryInputSchemaInvalid", "POST /runs", { body: { entry: "Double" } }],
      [422, "EntryInputSchemaInvalid", "POST /runs", { body: { entry: "Double", inputs: null } }],
      [422, "EntryInputSchemaInvalid", "POST /runs", { body: '{"entry":"Double","inputs":{"n":9007199254740993}}' }],
    ] as const;
    for (const [status, code, line, ask] of cases) {
      const [method, path] = line.split(" ");
      const answer = await server.ask(method, path, ask);
      assert.deepEqual([answer.status, answer.code], [status, code], line);
      assert.deepEqual(Object.keys(answer.json.error), ["code", "message", "help"]);
      assert.doesNotMatch(answer.text, /Hidden|--\w|sqlite/);
    }
    assert.deepEqual(await server.get("/runs"), before);
    assert.equal((await server.ask("PUT", "/runs")).headers.get("allow"), "POST, GET");
  });

  await t.step("reads a body that comes in chunks", async () => {
    const body = ReadableStream.from(['{"entry":"Double",', '"inputs":{"n":4}}']).pipeThrough(new TextEncoderStream());
    assert.equal((await server.post("/runs?wait=true", body)).json.result, 8);
  });

  await t.step("gives one run to one Idempotency-Key, and refuses it for another request", async () => {
    const headers = { "idempotency-key": "order-1" };
    const inputs = { first: "k1", second: "k2" };
    const ids = await Promise.all(Array.from({ length: 8 }, () => begin(server, "Twice", inputs, { headers })));
    assert.equal(new Set(ids).size, 1);
    const reordered = { inputs: { second: "k2", first: "k1" }, entry: "strategy:shop/Twice" };
    const again = await server.post("/runs?wait=true", reordered, { headers });
    assert.deepEqual([again.json.run_id, again.json.result], [ids[0], "k2"]);
    assert.equal(again.headers.get("idempotent-replayed"), "true");
    assert.deepEqual(effects(folder).filter((label) => label.startsWith("k")), ["k1", "k2"]);

    const other = await server.post("/runs", { entry: "Twice", inputs: { ...inputs, first: "k3" } }, { headers });
    assert.deepEqual([other.status, other.code], [409, "IdempotencyKeyConflict"]);
    assert.notEqual(await begin(server, "Double", { n: 1 }, { headers, token: ACCOUNTS }), ids[0]);
  });

  await t.step("pages through its runs, newest first, while more arrive", async () => {
    const all = (await server.get("/runs")).runs.map(({ run_id }) => run_id);
    const paged = [];
    for (let cursor = ""; cursor !== null;) {
      const page = await server.get(`/runs?limit=2&cursor=${cursor}`);
      paged.push(...page.runs.map(({ run_id }) => run_id));
      cursor = page.next_cursor;
      const newest = await begin(server, "Double", { n: 1 });
      assert.equal((await server.get("/runs?limit=1")).runs[0].run_id, newest);
    }
    assert.ok(all.length > 4);
    assert.deepEqual(paged, all);
  });

  await t.step("tells a failure's code and the handler's public words, and nothing of the server's files", async () => {
    assert.match((await run(server, "Once", { label: "refuse" })).errors[0].message, /OutOfStock: none left/);
    const thrown = await run(server, "Once", { label: "throw" });
    const unbound = await run(server, "Broken");
    assert.deepEqual([thrown.reason, unbound.errors[0].code], ["ToolHandlerReportedError", "ToolBindingMissing"]);
    assert.doesNotMatch(JSON.stringify([thrown, unbound]), /private|manifest|handlers\/|touba-test-|--handler/);
    await server.stop("SIGTERM");
    assert.match(server.log, /warning\[ToolBindingMissing\]/);
    assert.match(server.log, new RegExp(`run ${unbound.run_id}\nerror\\[ToolBindingMissing\\].*\n.*manifest.json`));
    assert.doesNotMatch(server.log, /private/);
  });
});

Deno.test("a server sees only the runs served for its own program and entries", async () => {
  using folder = shop();
  folder.write("other.tb", PROGRAM.replace("module shop", "module other"));
  const paused = await folder.touba(["run", ...FILES, "--entry", "Greet", "--output", "json"]);
  await using other = await RunningServer.start(folder, ["other.tb", "--expose", "Greet"]);
  await using narrow = await RunningServer.start(folder, ["shop.tb", "--expose", "Double"]);
  await using server = await serveShop(folder);
  const own = await run(server, "CheckAll", { labels: ["a"] });

  const strangers = [[server, JSON.parse(paused.stdout)], [server, await run(other, "Greet")], [narrow, own]];
  for (const [asked, { run_id }] of strangers) {
    const codes = await Promise.all([
      asked.ask("GET", `/runs/${run_id}`),
      asked.ask("GET", `/runs/${run_id}/events`),
      asked.post(`/runs/${run_id}/answers`, { id: "question-1.1", text: "x" }),
      asked.post(`/runs/${run_id}/cancel`),
    ]);
    assert.deepEqual(codes.map(({ code }) => code), Array(4).fill("RunNotFound"));
  }
  assert.deepEqual((await server.get("/runs")).runs.map(({ run_id }) => run_id), [own.run_id]);
  assert.deepEqual((await narrow.get("/approvals")).approvals, []);
});

Deno.test("openapi.json has the program's types, and each of its operations is served as described", async () => {
  using folder = shop({ Ordered: {}, Counted: {} });
  await using server = await serveShop(folder);
  const { paths, components } = await server.get("/openapi.json");
  const bodyOf = (path: string) => paths[path].post.requestBody.content["application/json"].schema;
  const entries = bodyOf("/runs").oneOf;
  assert.deepEqual(entries[0].properties.inputs.properties, { n: { type: "integer" } });
  assert.ok(entries.every(({ title }) => !["Hidden", "Count", "Work"].includes(title)));
  assert.deepEqual(bodyOf("/hooks/order").properties.order.properties, { label: { type: "string" } });

  const refusals = { token: "Unauthenticated", signature: "WebhookSignatureInvalid" };
  for (const [path, operations] of Object.entries(paths)) {
    for (const [method, { security }] of Object.entries(operations)) {
      const { code } = await server.ask(method.toUpperCase(), path.replace("{id}", "x"), { token: null });
      assert.equal(code, refusals[Object.keys(security[0] ?? {})[0]], `${method} ${path}`);
    }
  }
  assert.equal(Object.keys(paths).length, 18);
  const paused = await run(server, "CheckAll", { labels: ["a"] });
  assert.deepEqual(Object.keys(paused), components.schemas.Run.required);
  assert.deepEqual(Object.keys(paused.trace.events[0]), components.schemas.TraceEvent.required);
  const [listed] = (await server.get("/runs")).runs;
  assert.deepEqual(Object.keys(listed), components.schemas.RunPage.properties.runs.items.required);
});

Deno.test("long inputs are read as short ones are, and those that do not fit are refused unbuilt", async () => {
  using folder = shop();
  await using server = await serveShop(folder);
  const padding = " ".repeat(300_000);
  const bodies = [
    '{"inputs":{"n":2},"entry":"Double"}',
    '{"entry":"Greet"}',
    '{"entry":"Double","inputs":{"n":[[],[]]}}',
    '{"entry":"Double","inputs":null}',
    '{"entry":"Double","inputs":{"n":1},"more":{"inputs":1}}',
    '{"entry":"Double","entry":"Double","inputs":{"n":1}}',
    '{"entry":{"a":1}}',
    '[{"entry":"Double"}]',
  ];
  for (const body of bodies) {
    const seen = async (text: string) => {
      const { status, json } = await server.post("/runs?wait=true", text);
      return [status, json.error ?? json.result];
    };
    assert.deepEqual(await seen(body + padding), await seen(body), body);
  }
  // Building them would meet the repeated key first.
  const unbuilt = `{"entry":"Double","inputs":{"n":[{"a":1,"a":2}]}}${padding}`;
  assert.equal((await server.post("/runs", unbuilt)).code, "EntryInputSchemaInvalid");
});
