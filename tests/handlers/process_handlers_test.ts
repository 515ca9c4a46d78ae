import assert from "node:assert/strict";
import { Bench, benchFor, handler, isRunning, listen, sdkHandler, SECRET, UNCONFINED } from "./bench.ts";
import { until } from "../support/touba.ts";

function shell(script: string, binding = {}) {
  return new Bench({
    files: { "handlers/work.sh": script },
    binding: { handler: handler("sh", ["handlers/work.sh"]), grants: ["process"], ...UNCONFINED, ...binding },
  });
}

Deno.test("a Python handler needs no SDK, and its payload arrives whole in odd pieces", async () => {
  const source = `import json, sys
request = json.loads(sys.stdin.buffer.read())
response = json.dumps({"ok": True, "value": request["arguments"]["input"]}, ensure_ascii=False, indent=1).encode()
for at in range(0, len(response), 1021):
    sys.stdout.buffer.write(response[at:at + 1021])
    sys.stdout.buffer.flush()
    sys.stderr.write("progress\\n" * 100)
`;
  await using bench = new Bench({
    files: { "work.py": source },
    binding: { handler: handler("python3", ["work.py"]) },
  });
  assert.deepEqual(bench.admit(), ["os"]);
  assert.equal(await bench.value("é😀".repeat(170_000)), "é😀".repeat(170_000));
});

Deno.test("a deno handler needs no SDK either, and ends when it has nothing left to do", async () => {
  const source = `import process from "node:process";
    let text = "";
    const answer = () => console.log(JSON.stringify({ ok: true, value: [JSON.parse(text).arguments, Deno.args] }));
    process.stdin.on("data", (chunk) => text += chunk).on("end", () => setTimeout(answer, 100));`;
  await using bench = new Bench({
    files: { "mes outils/100% é#.ts": source },
    binding: { handler: handler("deno", ["run", "100% é#.ts", "--fast"], { cwd: "mes outils" }) },
  });
  assert.deepEqual(await bench.value(1), [{ input: 1 }, ["--fast"]]);

  await using silent = benchFor("deno", "");
  assert.match((await silent.failure("lost", "ToolHandlerInvalidJson")).help, /defineTool/);
  await using failing = benchFor("deno", "Deno.exitCode = 3;");
  assert.match((await failing.failure("lost", "ToolHandlerNonZeroExit")).message, /status 3/);
});

const ANSWER = `echo '{"ok":true,"value":1}'`;

for (
  const [what, script, code, binding] of [
    ["says nothing", "", "ToolHandlerInvalidJson"],
    ["answers nonsense", `echo ${SECRET}`, "ToolHandlerInvalidJson"],
    ["answers twice", `${ANSWER}; ${ANSWER}`, "ToolHandlerInvalidJson"],
    ["answers in Latin-1", `printf '{"ok":true,"value":"\\351"}'`, "ToolHandlerInvalidJson"],
    ["answers and then fails", `${ANSWER}; echo ${SECRET} >&2; exit 3`, "ToolHandlerNonZeroExit"],
    ["is killed", "kill -9 $$", "ToolHandlerNonZeroExit"],
    ["hangs", "sleep 60", "ToolHandlerTimeout", { timeout_ms: 100 }],
    ["floods stderr", "yes >&2", "ToolHandlerTimeout", { timeout_ms: 200 }],
    ["floods stdout", "yes", "ToolHandlerOutputTooLarge"],
    ["passes the limit and lingers", `${ANSWER}; sleep 600`, "ToolHandlerOutputTooLarge", { max_payload_bytes: 10 }],
  ]
) {
  Deno.test(`a handler that ${what} is ${code}`, async () => {
    await using bench = shell(script, binding);
    const error = await bench.failure("lost", code);
    assert.equal(error.place.file, bench.folder.path("touba.manifest.json"));
    assert.ok(!JSON.stringify([error.diagnostics, bench.diagnostics]).includes(SECRET));
    assert.deepEqual(bench.diagnostics.map(({ reason }) => reason), [code]);
  });
}

Deno.test("a handler may ignore a large request, and write a BOM and CRLF", async () => {
  await using bench = shell(`printf '\\357\\273\\277{"ok":true,\\r\\n"value":1}\\r\\n'`);
  assert.equal(await bench.value("x".repeat(900_000)), 1);
});

Deno.test("a handler that cannot start was never sent the call, and the error says what is missing", async () => {
  for (
    const [launch, expected] of [
      [handler("no-such-program", []), /needs no-such-program, which was not found/],
      [handler("node --version", []), /no shell/],
      [handler("deno", ["handlers/gone.ts"]), /handlers\/gone.ts, and there is no such file/],
      [handler("node", ["gone.mjs"]), /gone.mjs, and there is no such file/],
      [handler("sh", [], { cwd: "nowhere" }), /cwd/],
      [handler("./not_executable", []), /not executable.*chmod/],
      [handler("./crlf", []), /ends with CRLF/],
      [handler("./bom", []), /has a BOM/],
    ]
  ) {
    const files = { not_executable: "", crlf: "#!/usr/bin/env sh\r\n", bom: "\uFEFF#!/bin/sh\n" };
    await using bench = new Bench({ files, binding: { handler: launch } });
    for (const script of ["crlf", "bom"]) Deno.chmodSync(bench.folder.path(script), 0o755);
    assert.throws(() => bench.admit(), { code: "ToolHandlerProcessError" });
    const { message, help } = await bench.failure("unsent", "ToolHandlerProcessError");
    assert.match(`${message} ${help}`, expected);
  }
});

Deno.test("a handler that was missing is admitted once it is there", async () => {
  await using bench = new Bench({ binding: { handler: handler("sh", ["late.sh"]) } });
  assert.throws(() => bench.admit(), { code: "ToolHandlerProcessError" });
  bench.folder.write("late.sh", ANSWER);
  assert.deepEqual(bench.admit(), ["os"]);
});

for (
  const [command, load] of [["deno", /with: touba handler test \S*work.mjs,/], ["node", /with: node \S*work.mjs /]]
) {
  Deno.test(`${command}: an import that is not there is named as the cause, with a command that exists`, async () => {
    for (const specifier of ["./gone.mjs", "not-installed", ...command === "deno" ? ["npm:not-installed"] : []]) {
      await using bench = new Bench({
        files: { "handlers/work.mjs": `import "${specifier}";` },
        binding: { handler: handler(command, ["handlers/work.mjs"]) },
      });
      const { message, help } = await bench.failure("lost", "ToolHandlerNonZeroExit");
      assert.match(
        message,
        /imports a file or a package that cannot be found: (handlers\/gone.mjs|(npm:)?not-installed)$/,
        specifier,
      );
      assert.match(help, load);
      bench.folder.write("handlers/work.test.mjs", "");
      assert.match((await bench.failure("lost", "ToolHandlerNonZeroExit")).help, /run: .*test \S*work.test.mjs;/);
    }
  });
}

Deno.test("a Node handler with no SDK installed is told how to get it", async () => {
  for (const keep_alive of [false, true]) {
    await using bench = new Bench({
      files: { "work.mjs": sdkHandler("") },
      binding: { handler: handler("node", ["work.mjs"], { keep_alive }) },
    });
    assert.match((await bench.failure("unsent", "ToolHandlerSdkMissing")).help, /sdk install/);
  }
});

for (const ending of ["timeout", "cancellation", "close", "answer"]) {
  Deno.test(`a handler and its child, deaf to SIGTERM, are gone after the ${ending}`, async () => {
    const last = ending === "answer" ? ANSWER : "wait";
    await using bench = shell(`trap '' TERM; sleep 600 & echo $$ $! > draft; mv draft pids; ${last}`, {
      timeout_ms: ending === "timeout" ? 2000 : 600_000,
    });
    const cancel = new AbortController();
    const reply = bench.call(null, { signal: cancel.signal });
    await until(() => bench.folder.exists("pids"), "the child starts");
    if (ending === "cancellation") cancel.abort();
    if (ending === "close") await bench.handlers.close();
    assert.equal((await reply).kind, ending === "answer" ? "answered" : "lost");
    await until(() => !bench.folder.read("pids").split(" ").map(Number).some(isRunning), "both are gone");
  });
}

Deno.test("a child that leaves the group and keeps the pipes does not hold up the answer", async () => {
  await using bench = shell(`setsid sh -c 'echo $$ > pid; exec sleep 600' & until [ -s pid ]; do :; done; ${ANSWER}`);
  assert.equal(await bench.value(), 1);
  Deno.kill(Number(bench.folder.read("pid")), "SIGKILL");
});

for (const command of ["deno", "node"] as const) {
  Deno.test(`${command}: the environment holds the tool's secrets, what is listed, and nothing else`, async () => {
    const source = sdkHandler(`return Object.keys(process.env).filter((name) => !name.startsWith("TOUBA_")).sort();`);
    await using bare = benchFor(command, source);
    assert.deepEqual(await bare.value(), []);
    await using full = benchFor(command, source, {
      env: ["HOME", "NOT_SET_ANYWHERE"],
      binding: { grants: ["process", "secret_read"], secrets: ["API_KEY"] },
    });
    const expected = ["API_KEY", ...Deno.env.has("HOME") ? ["HOME"] : [], "PATH"];
    assert.deepEqual(await full.value(null, { secrets: { API_KEY: SECRET } }), expected);
  });

  Deno.test(`${command}: a process tool runs git by name`, async () => {
    const body = `return execFileSync("git", ["--version"], { encoding: "utf8" });`;
    await using bench = benchFor(command, sdkHandler(body, 'import { execFileSync } from "node:child_process";'), {
      binding: { grants: ["process"] },
    });
    assert.match(await bench.value(), /^git version/);
  });
}

Deno.test("a deno handler cannot choose its own proxy to get round its list of hosts", async () => {
  await using allowed = listen();
  await using proxy = listen();
  const body = `Deno.env.set("HTTP_PROXY", request.proxy); await (await fetch(request.url)).text();`;
  await using bench = benchFor("deno", sdkHandler(body), {
    binding: { grants: ["network"], sandbox: { network_hosts: [allowed.host] } },
  });
  await bench.value({ proxy: proxy.url, url: allowed.url });
  assert.deepEqual([allowed.heard.length, proxy.heard.length], [1, 0]);
});

Deno.test("a malformed or oversized fault report is dropped, and marked", async () => {
  for (
    const [report, kept] of [
      ["not json", {}],
      [`{"error_class":"Fine","pad":"${"x".repeat(4096)}"}`, {}],
      [`{"error_class":"Fine","message":"private","line":-1}`, { error_class: "Fine" }],
      [`{"error_class":"${SECRET}"}`, {}],
    ]
  ) {
    await using bench = shell(`echo "$TOUBA_FRAME_MARKER"'!${report}'; exit 1`, { secrets: ["API_KEY"] });
    await bench.failure("lost", "ToolHandlerNonZeroExit", null, { secrets: { API_KEY: SECRET } });
    const call = { run_id: "run:1", call_id: "call:1", tool_ref: "tool:demo/Work", reason: "ToolHandlerNonZeroExit" };
    assert.deepEqual(bench.diagnostics, [{ ...call, ...kept, incomplete: true }]);
  }
});
