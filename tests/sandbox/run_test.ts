import assert from "node:assert/strict";
import { dirname } from "node:path";
import { findProgram } from "../../src/platform/files/find_program.ts";
import { handler, listen, sdkHandler, SECRET } from "../handlers/bench.ts";
import { OneTool } from "../handlers/one_tool.ts";
import { finish, Folder, until } from "../support/touba.ts";

const onLinux = { ignore: Deno.build.os !== "linux" };

/** An environment whose PATH leads first to a `bwrap` that fails, as one does where namespaces are forbidden. */
function withFailingSandbox(folder: Folder) {
  folder.write("bin/bwrap", "#!/bin/sh\nexit 1\n");
  Deno.chmodSync(folder.path("bin/bwrap"), 0o755);
  return { env: { PATH: `${folder.path("bin")}:${Deno.env.get("PATH")}`, TOUBA_SANDBOX: "bubblewrap" } };
}

Deno.test("a handler with no grant cannot import the store", async () => {
  const before = 'import store from "../.touba/secrets.local.json" with { type: "json" };';
  using folder = new OneTool("deno", sdkHandler("return store.secrets.API_KEY;", before), {
    files: { ".touba/secrets.local.json": { secrets: { API_KEY: SECRET } } },
  });
  const { code, reason, stdout, stderr } = await folder.run();
  assert.deepEqual([code, reason], [1, "ToolHandlerSandboxAccessDenied"]);
  assert.ok(!(stdout + stderr).includes(SECRET));
});

Deno.test("a redirect cannot leave the list of hosts", async () => {
  await using other = listen();
  await using listed = listen(() => Response.redirect(other.url));
  using folder = new OneTool("deno", sdkHandler(`return await (await fetch("${listed.url}")).text();`), {
    grants: ["network"],
    sandbox: { network_hosts: [listed.host] },
  });
  const { reason, stderr } = await folder.run();
  assert.equal(reason, "ToolHandlerSandboxAccessDenied");
  assert.match(stderr, /sandbox\.network_hosts/);
  assert.deepEqual([listed.heard.length, other.heard.length], [1, 0]);
});

Deno.test("the files that a run names are protected", async () => {
  using folder = new OneTool("deno", sdkHandler("return request;"), {
    grants: ["filesystem_read"],
    sandbox: { read_paths: ["data"] },
  });
  assert.equal((await folder.run()).result, "go");
  assert.equal((await folder.run({}, "--state", "data/runs.sqlite")).reason, "HandlerSandboxScopeUnsupported");
});

Deno.test("the trace names the layers, and a required sandbox that cannot be had refuses", onLinux, async () => {
  const body = 'Deno.writeTextFileSync("out/ran", ""); return request;';
  using folder = new OneTool("deno", sdkHandler(body), {
    grants: ["filesystem_write"],
    sandbox: { required: true, write_paths: ["out"] },
  });
  assert.equal((await folder.run(withFailingSandbox(folder))).reason, "HandlerSandboxUnavailable");
  assert.ok(!folder.exists("out"));
  const { trace, stderr } = await folder.run();
  assert.ok(folder.exists("out/ran"), stderr);
  const authorized = trace.events.find(({ kind }) => kind === "tool_binding_authorized");
  assert.deepEqual(authorized.payload.fences, ["permissions", "os"]);
});

Deno.test("past its limit on memory a call fails by name, on each back end", onLinux, async () => {
  const body =
    "globalThis.held = new Uint8Array(300 << 20).fill(1); await new Promise((end) => setTimeout(end, 20_000));";
  using folder = new OneTool("deno", sdkHandler(body), { sandbox: { required: true, max_memory_mb: 200 } });
  for (const TOUBA_SANDBOX of ["bubblewrap", "landlock"]) {
    const { reason, stdout } = await folder.run({ env: { TOUBA_SANDBOX } });
    assert.equal(reason, "HandlerResourceLimitExceeded");
    assert.match(stdout, /more than 200 MB of memory[^]*raise sandbox\.max_memory_mb/);
  }
});

Deno.test("under the OS sandbox even a detached child ends when Touba is killed", onLinux, async () => {
  // The child's id means nothing outside the sandbox, so it holds a lock for as long as it lives.
  const script = "setsid flock out/lock sh -c 'touch out/locked; sleep 600' & sleep 600";
  using folder = new OneTool("sh", script, {
    grants: ["process", "filesystem_write"],
    sandbox: { required: true, write_paths: ["out"] },
  });
  const isFree = async () => (await finish(folder.spawn(["flock", "--nonblock", "out/lock", "true"]))).code === 0;
  const touba = folder.startRun();
  await until(() => folder.exists("out/locked"), "the child has the lock");
  assert.ok(!await isFree());
  touba.kill("SIGKILL");
  await finish(touba);
  await until(isFree, "the child is gone");
});

Deno.test("doctor says what works, and how to get what does not", onLinux, async () => {
  using folder = new Folder();
  const { code, stdout } = await folder.touba(["doctor"]);
  assert.equal(code, 0);
  for (const subject of ["deno", "node", "OS sandbox"]) assert.match(stdout, new RegExp(`^ok +${subject} `, "m"));
  assert.match((await folder.touba(["doctor"], withFailingSandbox(folder))).stdout, /missing +OS sandbox .*\n +help: /);
});

for (const TOUBA_SANDBOX of ["bubblewrap", "landlock"]) {
  const env = { TOUBA_SANDBOX };
  const answering = (command) => `${command} >&2 && echo '{"ok":true,"value":"done"}'`;
  const python = (code) => `/usr/bin/python3 -c "import os, socket, sqlite3; ${code}"`;

  Deno.test(
    `${TOUBA_SANDBOX}: rows in the log of a lone database outlive a crash, and a reader sees them`,
    onLinux,
    async () => {
      using home = new Folder({ "shop.db": "" });
      const [database, open] = [home.path("shop.db"), `db = sqlite3.connect('${home.path("shop.db")}')`];
      const write = `${open}; db.executescript('pragma journal_mode=wal; create table t as select 7'); os._exit(0)`;
      const read = `${open}; assert db.execute('select * from t').fetchall() == [(7,)]`;
      for (const [code, access] of [[write, "write"], [read, "read"]]) {
        using folder = new OneTool("sh", answering(python(code)), {
          grants: [`filesystem_${access}`],
          sandbox: { required: true, [`${access}_paths`]: [database] },
        });
        const { code: status, stdout } = await folder.run({ env });
        assert.equal(status, 0, stdout);
      }
    },
  );

  Deno.test(`${TOUBA_SANDBOX}: a compiler finds the system's headers`, { ignore: !findProgram("cpp") }, async () => {
    using folder = new OneTool("sh", answering("echo '#include <stdio.h>' | PATH=/usr/bin cpp -M"), {
      sandbox: { required: true },
    });
    assert.equal((await folder.run({ env })).code, 0);
  });

  Deno.test(`${TOUBA_SANDBOX}: Java can make a temporary file`, { ignore: !findProgram("javac") }, async () => {
    const source = `class Work { public static void main(String[] args) throws Exception {
      java.io.File.createTempFile("work", null);
      System.out.println("{\\"ok\\":true,\\"value\\":\\"done\\"}"); } }`;
    using folder = new OneTool("java", "", {
      files: { "handlers/Work.java": source },
      handler: handler("java", ["handlers/Work.java"]),
      sandbox: { required: true, code_paths: ["handlers"] },
    });
    const { code, stdout } = await folder.run({ env });
    assert.equal(code, 0, stdout);
  });

  Deno.test(
    `${TOUBA_SANDBOX}: with no network, Node can list its interfaces, and a connection names the grant`,
    onLinux,
    async () => {
      const node = `${findProgram("node")} -e "os.networkInterfaces()"`;
      const script = `${node} && ${python("socket.create_connection(('127.0.0.1', 9))")}`;
      const code_paths = [dirname(Deno.realPathSync(findProgram("node")))];
      using folder = new OneTool("sh", answering(script), { sandbox: { required: true, code_paths } });
      assert.match((await folder.run({ env })).stdout, /its sandbox has no network/);
    },
  );
}
