import assert from "node:assert/strict";
import { until } from "../support/touba.ts";
import { callOf, codeOf, converse, dataOf, gatewayFolder, openTool, READ, scripted } from "./gateway.ts";
import { SECRET } from "./support.ts";

const EVERYTHING = ["resources", "prompts", "logging", "sampling", "elicitation", "roots"];
const text = (text) => ({ type: "text", text });
const log = (data, level = "info") => ({ method: "notifications/message", params: { level, data } });

Deno.test("a listing, a result and an error arrive exactly as the server wrote them, after input has ended", async () => {
  const odd = {
    name: "odd.tool-1",
    title: "Odd",
    description: "Zero\u200bwidth",
    icons: [{ src: "data:image/png;base64,AA==" }],
    annotations: { readOnlyHint: true, vendor: 1 },
    inputSchema: { type: "object", $defs: { a: { oneOf: [{ const: 1 }, { type: "null" }] } }, "x-vendor": true },
    outputSchema: { type: "object", required: ["b", "a"] },
    _meta: { "vendor/ui": "ui://odd" },
  };
  const tools = [odd, openTool("act"), openTool("task", { execution: { taskSupport: "required" } })];
  using folder = gatewayFolder(
    { s: scripted("s", { handler: { variables: { REGION: "eu" } } }) },
    { s: { tools, instructions: "Be kind", savesForMs: 500 } },
  );
  await folder.mustPin();
  Deno.removeSync(folder.path("saved"));
  const result = {
    content: [
      { ...text("é😀"), annotations: { priority: 1 }, vendor: null },
      { type: "image", data: "AA==", mimeType: "image/png" },
      { type: "resource", resource: { uri: "a:b", blob: "AA==" } },
      { type: "yet_to_come" },
    ],
    structuredContent: { a: null, present: false },
    _meta: { "vendor/cost": 2 },
  };
  const failure = { isError: true, content: [text("no ".repeat(5000)), { type: "image", data: "AA==" }] };
  const error = { code: -32050, message: "busy", data: { retry: 3 } };
  const { answerTo, stdout, stderr } = await converse(folder, [
    { id: 1, method: "tools/list" },
    callOf(2, "act", { result }),
    callOf(3, "act", { result: failure }),
    callOf(4, "act", { error }),
    callOf(5, "act", { raw: '{"content":[],"structuredContent":{"id":9007199254740993}}' }),
    '{"jsonrpc":"2.0","id":6,"method":"tools/call","params":{"name":"act","arguments":{"id":9007199254740995}}}',
    callOf(7, "act", { sleep: 300 }, { "vendor/trace": "t", "touba/effect_id": "forged" }),
  ]);
  assert.deepEqual([answerTo(0).result.serverInfo.name, answerTo(0).result.instructions], ["s", "Be kind"]);
  assert.deepEqual(answerTo(1).result, { tools: tools.slice(0, 2) });
  assert.deepEqual([answerTo(2).result, answerTo(3).result, answerTo(4).error], [result, failure, error]);
  assert.match(stdout, /"id":9007199254740993}/);
  assert.match(answerTo(6).result.content[0].text, /9007199254740995/);
  const { line, region } = JSON.parse(answerTo(7).result.content[0].text);
  assert.deepEqual([JSON.parse(line).params._meta, region], [{ "vendor/trace": "t" }, "eu"]);
  assert.match(stderr, /McpFeatureUnsupported.*task/);
  assert.deepEqual([folder.lines("starts"), folder.exists("saved")], [["s"], true]);
});

Deno.test("the gate holds: entries, schemas, constraints and sizes, each leaving a row of the audit", async () => {
  const inputSchema = {
    type: "object",
    properties: { path: { type: "string" }, limit: { type: "integer" }, mode: { enum: ["a"], default: "a" } },
    required: ["path", "mode"],
    additionalProperties: false,
  };
  const tools = {
    "get_*": READ,
    "get_audit*": false,
    "get_file": { ...READ, payload_constraints: { input: { limit: { max: 10 } } } },
    "get_typo": { ...READ, payload_constraints: { input: { limti: { max: 10 } } } },
    "get_small": { ...READ, max_payload_bytes: 100 },
  };
  const listed = [
    { name: "get_file", inputSchema },
    { name: "get_typo", inputSchema },
    "get_small",
    "get_audit_log",
    "drop",
  ];
  using folder = gatewayFolder({ s: scripted("s", { tools, prefix: "s_" }) }, { s: { tools: listed } });
  await folder.mustPin();
  await using touba = await folder.serve();
  assert.deepEqual((await touba.client.listTools()).tools.map(({ name }) => name), [
    "s_get_file",
    "s_get_typo",
    "s_get_small",
  ]);
  for (const name of ["s_get_audit_log", "s_drop", "get_file"]) await assert.rejects(touba.call(name), /EntryNotFound/);
  assert.match((await touba.call("s_get_file", { path: 1 })).text, /^EntryInputSchemaInvalid: .*path: .*"string"/);
  assert.match((await touba.call("s_get_file", { path: "a", pth: 1 })).text, /pth: no such argument/);
  assert.equal(codeOf(await touba.call("s_get_file", { path: "a", limit: 11 })), "ToolPayloadConstraintViolation");
  assert.match((await touba.call("s_get_typo", { path: "a", limit: 11 })).text, /names limti, which the pinned schema/);
  assert.deepEqual(folder.lines("starts"), []);
  assert.deepEqual(JSON.parse(dataOf(await touba.call("s_get_file", { path: "a" })).line).params.arguments, {
    path: "a",
  });
  assert.equal(codeOf(await touba.call("s_get_small")), "ToolHandlerOutputTooLarge");
  const rows = (await folder.audit()).map(({ tool, code }) =>
    `${tool.replace("tool:mcp.s/", "")} ${code ?? "completed"}`
  );
  assert.deepEqual(rows, [
    "get_audit_log EntryNotFound",
    "drop EntryNotFound",
    "get_file EntryNotFound",
    "get_file EntryInputSchemaInvalid",
    "get_file EntryInputSchemaInvalid",
    "get_file ToolPayloadConstraintViolation",
    "get_typo ToolPayloadConstraintViolation",
    "get_file completed",
    "get_small ToolHandlerOutputTooLarge",
  ]);
});

for (const mode of ["legacy", { pin: "2026-07-28" }]) {
  Deno.test(`what forward names passes, and nothing else (${mode.pin ?? "2025"})`, async () => {
    const lists = { tools: ["act"], prompts: [{ name: "greet" }] };
    using folder = gatewayFolder({
      a: scripted("a", { forward: EVERYTHING }),
      b: scripted("b", { forward: ["resources", "prompts"], prefix: "b_" }),
      c: scripted("c", { prefix: "c_" }),
    }, { a: lists, b: lists, c: lists });
    await folder.mustPin();
    const forms = [];
    const sampled = { role: "assistant", content: text("hi"), model: "m" };
    const answers = { "sampling/createMessage": sampled, "roots/list": { roots: [{ uri: "file:///w" }] } };
    await using touba = await folder.serve({
      mode,
      answers,
      onForm: (form) => (forms.push(form), { action: "decline" }),
    });
    const { client } = touba;

    assert.deepEqual((await client.listPrompts()).prompts, [{ name: "greet" }, { name: "b_greet" }]);
    assert.deepEqual(folder.lines("starts"), []);
    assert.equal(
      (await client.getPrompt({ name: "b_greet", arguments: { word: "yo" } })).messages[0].content.text,
      "yo",
    );
    const complete = async (ref) =>
      (await client.complete({ ref, argument: { name: "w", value: "" } })).completion.values;
    assert.deepEqual(await complete({ type: "ref/prompt", name: "b_greet" }), ["b greet"]);
    assert.equal((await client.readResource({ uri: "b://say/x" })).contents[0].text, "b has b://say/x");
    assert.deepEqual((await client.listResources()).resources.map(({ uri }) => uri), ["a://listed", "b://listed"]);
    await assert.rejects(client.readResource({ uri: "c://listed" }), /not found/);

    const form = {
      method: "elicitation/create",
      params: { message: "Approve?", requestedSchema: { type: "object", properties: {} } },
    };
    const sampling = { method: "sampling/createMessage", params: { messages: [], maxTokens: 1 } };
    assert.deepEqual(dataOf(await touba.call("act", { ask: form })), { action: "decline" });
    assert.match(forms[0].message, /^The MCP server "a" asks this.*approves nothing\.\n\nApprove\?$/);
    assert.deepEqual(dataOf(await touba.call("act", { ask: sampling })), sampled);
    assert.deepEqual(dataOf(await touba.call("act", { ask: { method: "roots/list" } })), answers["roots/list"]);
    assert.equal(dataOf(await touba.call("c_act", { ask: form })).code, -32601);
    const error = {
      code: -32042,
      message: "go",
      data: { elicitations: [{ mode: "url", message: "Approve", url: "https://a.example" }] },
    };
    assert.equal(codeOf(await touba.call("c_act", { error })), "ToolHandlerReportedError");
    await assert.rejects(
      touba.call("act", { error }),
      ({ data }) => /^The MCP server "a"/.test(data.elicitations[0].message),
    );
    assert.deepEqual([dataOf(await touba.call("c_act")).capabilities, forms.length], [{}, 1]);

    const progress = [];
    const onprogress = (each) => each.message && folder.write("seen", progress.push(each));
    await touba.call("c_act", { progress: [{ progress: 1, total: 2, message: "a" }], until: "seen" }, { onprogress });
    assert.deepEqual(progress, [{ progress: 1, total: 2, message: "a" }]);

    const told = [];
    for (const method of ["message", "resources/updated"]) {
      client.setNotificationHandler(`notifications/${method}`, ({ params }) => told.push(params.data ?? params.uri));
    }
    if (mode === "legacy") await client.setLoggingLevel("info");
    const watching = mode === "legacy"
      ? await client.subscribeResource({ uri: "a://listed" })
      : await client.listen({ resourceSubscriptions: ["a://listed"] });
    const updated = { method: "notifications/resources/updated", params: { uri: "a://listed" } };
    await touba.call("c_act", { notify: [log("not forwarded"), updated] });
    await touba.call("act", { notify: [log("quiet", "debug"), log("said"), updated] });
    await until(() => told.includes("a://listed"), "the update has come");
    assert.deepEqual(told, mode === "legacy" ? ["said", "a://listed"] : ["a://listed"]);
    await watching.close?.();
  });
}

Deno.test("a secret reaches the client in no result, error, notification, request, resource or prompt", async () => {
  using folder = gatewayFolder({ s: scripted("s", { forward: EVERYTHING }) }, {
    s: { tools: ["act"], prompts: [{ name: "p" }] },
  });
  await folder.mustPin();
  const results = [
    { content: [text("$KEY")] },
    { content: [text("$HEAD"), text("$TAIL")] },
    { content: [{ type: "image", data: "$KEY64", mimeType: "image/png" }] },
    { content: [{ type: "resource", resource: { uri: "a:b", blob: "$KEY64" } }] },
    { content: [{ type: "resource_link", uri: "https://a.example/?k=$KEY", name: "a" }] },
    { content: [], structuredContent: { $KEY: 1 } },
    { content: [], _meta: { k: "$KEY" } },
  ];
  const failures = [
    { result: { isError: true, content: [text("bad $KEY")] } },
    { result: { isError: true, content: [{ type: "audio", data: "$KEY64" }] } },
    { error: { code: 1, message: "bad", data: "$KEY" } },
  ];
  const { stdout, stderr, received, answerTo } = await converse(folder, [
    { id: "again", method: "initialize", params: { protocolVersion: "2025-11-25", capabilities: { sampling: {} } } },
    ...results.map((result, index) => callOf(`result${index}`, "act", { result })),
    ...failures.map((script, index) => callOf(`failure${index}`, "act", script)),
    callOf("noisy", "act", {
      progress: [{ progress: 1, message: "$KEY" }, { progress: 2, message: "fine" }],
      notify: [log({ deep: ["$KEY"] }), log("fine"), {
        method: "notifications/resources/updated",
        params: { uri: "a:$KEY" },
      }],
      ask: { method: "sampling/createMessage", params: { systemPrompt: "$KEY" } },
    }, { progressToken: "t" }),
    { id: "read", method: "resources/read", params: { uri: "s://say/$KEY" } },
    { id: "prompt", method: "prompts/get", params: { name: "p", arguments: { word: "$KEY" } } },
    callOf("named", SECRET, {}),
  ]);
  const journal = (await folder.touba(["runs", "list"])).stdout;
  for (const form of [SECRET, btoa(`png${SECRET}`)]) assert.ok(!(stdout + stderr + journal).includes(form));
  results.forEach((_, index) =>
    assert.match(answerTo(`result${index}`).result.content[0].text, /^SecretValueInResult/)
  );
  assert.match(answerTo("failure0").result.content[0].text, /bad \[redacted-secret\]/);
  assert.match(answerTo("noisy").result.content[0].text, /Touba withheld this request/);
  for (const id of ["read", "prompt"]) assert.match(answerTo(id).error.message, /^SecretValueInResult/);
  assert.deepEqual(received.flatMap(({ params }) => params?.message ?? params?.data ?? []), ["fine", "fine"]);
});

Deno.test("an object where text was due stops neither a server nor a client", async () => {
  using folder = gatewayFolder({ s: scripted("s", { forward: ["logging"] }) }, { s: { tools: ["read"] } });
  await folder.mustPin();
  const odd = { toString: 1 };
  const notify = [{ method: "notifications/message", params: { level: odd, data: "hello" } }];
  const { answerTo } = await converse(folder, [callOf(1, "read", { notify }), callOf(2, odd, {})]);
  assert.equal(answerTo(1).result.isError, undefined);
  assert.match(answerTo(2).error.message, /^EntryNotFound/);
});
