import assert from "node:assert/strict";
import { batchArguments } from "../../src/platform/sandbox/batch_file.ts";
import { mock, TEST_CA } from "../egress/support.ts";
import { Bench, benchFor, handler, listen, sdkHandler, SECRET } from "../handlers/bench.ts";
import { Folder } from "../support/touba.ts";
import { sandboxedShell } from "./shell.ts";

const onLinux = { ignore: Deno.build.os !== "linux" };

Deno.test(
  "a sandboxed process has no capability, and a private, bounded /tmp, /dev/shm and home",
  onLinux,
  async () => {
    await using first = sandboxedShell();
    await using second = sandboxedShell();
    assert.equal(await first.value("grep -cE '^Cap(Prm|Eff|Bnd):.0+$' /proc/self/status"), "3");
    const name = crypto.randomUUID();
    assert.equal(
      await first.value(`for f in /tmp /dev/shm $HOME; do echo x >$f/${name} && cat $f/${name}; done`),
      "x\nx\nx",
    );
    assert.equal(await second.value(`ls /tmp /dev/shm $HOME | grep -c ${name}`), "0");
    assert.ok(!first.folder.exists(`/tmp/${name}`));
    assert.equal(await first.value("df -m --output=size /tmp /dev/shm $HOME | grep -c 512"), "3");
    assert.match(await first.value("touch beside_the_project"), /Read-only/);
  },
);

Deno.test("a repository's root can be a scope, with .git read-only and .env hidden", onLinux, async () => {
  using repository = new Folder({
    ".git/config": "[core]",
    ".env": SECRET,
    "node_modules/kept": "",
    "README": "hello",
  });
  const at = `cd ${repository.root};`;
  await using bench = sandboxedShell({ write_paths: [repository.root] });
  assert.equal(await bench.value(`${at} echo new >file; cat README .env .git/config`), "hello[core]");
  for (const attempt of ["touch .git/hook", "mv .git moved", "touch node_modules/x", "echo x >.env", "rm .env"]) {
    assert.match(await bench.value(`${at} ${attempt}`), /Read-only|busy/, attempt);
  }
  assert.equal(repository.read("file"), "new\n");

  for (const round of ["replaced", "removed", "made anew"]) {
    repository.write("draft", SECRET);
    if (round === "removed") Deno.removeSync(repository.path(".env"));
    else Deno.renameSync(repository.path("draft"), repository.path(".env"));
    assert.ok(!(await bench.value(`${at} cat .env`)).includes(SECRET), round);
  }

  await using committer = sandboxedShell({ write_paths: [repository.root], git_writable: true });
  assert.equal(await committer.value(`${at} touch .git/index; cat .env`), "");
  repository.write(".touba/secrets.local.json", "");
  await using refused = sandboxedShell({ read_paths: [repository.root] });
  assert.throws(() => refused.admit(), { code: "HandlerSandboxScopeUnsupported", message: /\.touba/ });
});

Deno.test("an interpreter starts through any chain of links, and so does a script that names it", onLinux, async () => {
  using tools = new Folder({ "python-3.0.1/lib/version": "3.0.1" });
  tools.write(
    "python-3.0.1/bin/python3",
    `#!/bin/sh\necho '{"ok":true,"value":"'$(cat ${tools.root}/python-3.0.1/lib/version)'"}'`,
  );
  for (const command of [".venv/bin/python", ".venv/bin/server"]) {
    await using bench = new Bench({ binding: { handler: handler(command, []), sandbox: { required: true } } });
    bench.folder.write(".venv/bin/server", `#!${bench.folder.path(".venv/bin/python")}\n`);
    for (const file of [tools.path("python-3.0.1/bin/python3"), bench.folder.path(".venv/bin/server")]) {
      Deno.chmodSync(file, 0o755);
    }
    if (!tools.exists("python-3")) Deno.symlinkSync("python-3.0.1", tools.path("python-3"));
    Deno.symlinkSync(tools.path("python-3/bin/python3"), bench.folder.path(".venv/bin/python3"));
    Deno.symlinkSync("python3", bench.folder.path(".venv/bin/python"));
    assert.equal(await bench.value(), "3.0.1");
  }
});

Deno.test("a file that a certificate variable names is visible in the sandbox", onLinux, async () => {
  using company = new Folder({ "ca.pem": "certificate", "beside": "private" });
  await using bench = sandboxedShell({}, { variables: { SSL_CERT_FILE: company.path("ca.pem") } });
  assert.match(await bench.value(`cat $SSL_CERT_FILE ${company.path("beside")}`), /certificatecat: .*No such file/);
});

Deno.test("a deno handler and its packages get fixed answers about the system, and Node's argv", async () => {
  const ask = "[cpus().length, homedir(), hostname(), release(), userInfo().username, process.geteuid()]";
  const named = "{ cpus, homedir, hostname, release, userInfo }";
  const packages = {
    "package.json": { dependencies: { old: "*", modern: "*" } },
    "node_modules/old/package.json": { main: "index.js" },
    "node_modules/old/index.js": `const ${named} = require("os"); module.exports = ${ask};`,
    "node_modules/modern/package.json": { type: "module", main: "index.js" },
    "node_modules/modern/index.js": `import ${named} from "node:os"; export default ${ask};`,
  };
  const fixed = [1, "/nonexistent", "localhost", "0.0.0", "nobody", 65534];
  await using withPackages = benchFor(
    "deno",
    sdkHandler("return [old, modern];", 'import old from "old"; import modern from "modern";'),
    { files: packages },
  );
  assert.deepEqual(await withPackages.value(), [fixed, fixed]);

  await using alone = new Bench({
    files: { "work.ts": sdkHandler(`return [${ask}, process.argv.slice(1)];`, `import ${named} from "node:os";`) },
    binding: { handler: handler("deno", ["work.ts", "--fast"]) },
  });
  assert.deepEqual(await alone.value(), [fixed, [alone.folder.path("work.ts"), "--fast"]]);
});

Deno.test("a host that Deno refused is reported even when the handler hides the denial", async () => {
  await using server = listen();
  const source = sdkHandler(`await fetch("${server.url}").catch(() => {}); return "fine";`);
  for (const [grants, reason] of [[["network"], "not_listed"], [[], "no_grant"]]) {
    await using bench = benchFor("deno", source, {
      binding: { grants, sandbox: { network_hosts: ["*.example.com"] } },
    });
    assert.equal(await bench.value(), "fine");
    assert.deepEqual(bench.refusals, [{ host: server.host, reason }]);
  }
});

Deno.test("a handler's own words are never taken for a denial or a missing import", async () => {
  await using bench = benchFor("deno", sdkHandler("throw new globalThis[request[0]](request[1]);"), {
    keepAlive: true,
  });
  const texts = ["Requires write access to this repository", 'Requires read access to "x"', "no path to search"]
    .concat("--no-remote is specified", "Cannot find module 'x'");
  for (const thrown of texts.flatMap((text) => [["Error", text], ["TypeError", text]])) {
    assert.equal((await bench.response(thrown)).error.code, "UnhandledHandlerError", thrown.join());
  }
});

Deno.test("handler.variables reach the handler, but neither replace a secret nor configure the supervisor", async () => {
  const source = sdkHandler("return process.env.REGION;");
  const withVariables = (variables) =>
    benchFor("deno", source, {
      binding: { handler: handler("deno", ["handlers/work.mjs"], { variables }), secrets: ["API_KEY"] },
    });
  await using bench = withVariables({ REGION: "eu {NOT_A_HANDLE}" });
  assert.equal(await bench.value(null, { secrets: { API_KEY: SECRET } }), "eu {NOT_A_HANDLE}");
  for (const name of ["API_KEY", "NODE_OPTIONS", "DENO_V8_FLAGS", "LD_PRELOAD"]) {
    await using refused = withVariables({ [name]: "x" });
    assert.throws(() => refused.admit(), { code: "InvalidToolBindingManifest", message: new RegExp(name) });
  }
});

Deno.test("a batch file's arguments are quoted for cmd.exe, or refused", () => {
  assert.equal(
    batchArguments("C:\\Program Files\\npx.cmd", ["a&b", "C:\\x\\"])?.at(-1),
    '""C:\\Program Files\\npx.cmd" "a&b" "C:\\x\\\\""',
  );
  for (const argument of ['"&calc', "%PATH%", "a\nb"]) assert.equal(batchArguments("npx.cmd", [argument]), undefined);
});

Deno.test("a deno handler trusts NODE_EXTRA_CA_CERTS, in fetch and in node:https", async () => {
  using server = await mock(["localhost"]);
  using company = new Folder({ "ca.pem": TEST_CA.pem });
  const body = `const viaNode = await new Promise((done, fail) => https.get(request, done).on("error", fail));
    return [viaNode.statusCode, (await fetch(request)).status];`;
  const variables = { NODE_EXTRA_CA_CERTS: company.path("ca.pem") };
  await using bench = benchFor("deno", sdkHandler(body, 'import https from "node:https";'), {
    binding: { handler: handler("deno", ["handlers/work.mjs"], { variables }), grants: ["network"] },
  });
  assert.deepEqual(await bench.value(`https://localhost:${server.port}/`), [200, 200]);
});
