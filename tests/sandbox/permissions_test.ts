import assert from "node:assert/strict";
import { Bench, benchFor, handler, listen, sdkHandler, SECRET } from "../handlers/bench.ts";
import { finish } from "../support/touba.ts";

const DENIED = "ToolHandlerSandboxAccessDenied";

Deno.test("a denial that is not caught names the field to widen, and not what was asked for", async () => {
  await using server = listen();
  const source = sdkHandler(`await ({
    net: () => fetch("${server.url}?key=${SECRET}"),
    read: () => Deno.readFile("${SECRET}"),
    write: () => Deno.writeTextFile("${SECRET}", ""),
    run: () => new Deno.Command("git").output(),
    code: () => import("../elsewhere/" + "x.mjs"),
    remote: () => import("${server.url}" + "x.mjs"),
    ffi: () => Deno.dlopen("libm.so.6", {}),
  })[request]();`);
  const grants = ["network", "filesystem_read", "filesystem_write", "process"];
  const setup = { keepAlive: true, files: { "elsewhere/x.mjs": "" } };
  await using ungranted = benchFor("deno", source, setup);
  await using unrequired = benchFor("deno", source, { ...setup, binding: { grants }, requires: [] });
  await using unlisted = benchFor("deno", source, {
    ...setup,
    binding: { grants, sandbox: { network_hosts: [], commands: [] } },
  });
  const lists = { net: "network_hosts", read: "read_paths", write: "write_paths", run: "commands" };
  for (const [index, [attempt, list]] of Object.entries(lists).entries()) {
    for (const bench of [ungranted, unrequired]) {
      assert.match((await bench.failure("lost", DENIED, attempt)).help, new RegExp(`add ${grants[index]} to`));
    }
    const error = await unlisted.failure("lost", DENIED, attempt);
    assert.equal(error.help, `if it should, add it to sandbox.${list}`);
    assert.ok(!JSON.stringify(error.diagnostics).includes(SECRET));
  }
  assert.match((await ungranted.failure("lost", DENIED, "code")).help, /code_paths/);
  assert.match((await ungranted.failure("lost", DENIED, "remote")).message, /remote module/);
  assert.match((await ungranted.failure("lost", DENIED, "ffi")).message, /native code/);
  assert.deepEqual(server.heard, []);
});

Deno.test("no kind of import reaches the store", async () => {
  const store = "../.touba/secrets.local.json";
  const imports = [
    `import store from "${store}" with { type: "json" };`,
    'import store from "./middle.mjs";',
    `import { createRequire } from "node:module"; const store = createRequire(import.meta.url)("${store}");`,
  ];
  // With a package about, imports go through a hook of the supervisor's.
  for (
    const [before, packages] of imports.flatMap((each) => [[each, {}], [each, { "node_modules/any/index.js": "" }]])
  ) {
    await using bench = benchFor("deno", sdkHandler("return store;", before), {
      keepAlive: true,
      files: {
        ".touba/secrets.local.json": { secrets: { API_KEY: SECRET } },
        ...packages,
        "handlers/middle.mjs": `export { default } from "${store}" with { type: "json" };`,
      },
    });
    await bench.failure("unsent", DENIED);
  }
});

Deno.test("APIs that open files by their own means are held too", async () => {
  const body = `const sql = async (text) => new (await import("node:sqlite")).DatabaseSync(":memory:").exec(text);
    return await ({
      control: () => sql("select 1"),
      attach: () => sql("attach 'made' as other; create table other.t (x)"),
      vacuum: () => sql("vacuum into 'made'"),
      dotenv: () => process.loadEnvFile(".env"),
      text: () => import("../" + ".env", { with: { type: "text" } }),
      fetch: () => fetch(new URL("../.env", import.meta.url)),
      require: async () => (await import("node:module")).createRequire(import.meta.url)(Deno.cwd() + "/node_modules/../private.json"),
      snapshot: async () => (await import("node:v8")).writeHeapSnapshot("made"),
    })[request]();`;
  await using bench = benchFor("deno", sdkHandler(body), {
    keepAlive: true,
    files: { ".env": `API_KEY=${SECRET}`, "private.json": "{}", "node_modules/kept": "" },
  });
  await bench.value("control");
  for (const attempt of ["attach", "vacuum", "dotenv", "text", "fetch", "require", "snapshot"]) {
    assert.ok(!(await bench.call(attempt)).response?.ok, attempt);
  }
  assert.ok(!bench.folder.exists("made"));
});

Deno.test("a Worker that the handler starts has no more than the handler", async () => {
  const files = {
    ".touba/secrets.local.json": { secrets: { API_KEY: SECRET } },
    "handlers/store.mjs": 'import store from "../.touba/secrets.local.json" with { type: "json" }; postMessage(store);',
    "handlers/cache.mjs": 'await caches.open("kept"); postMessage("opened");',
    "handlers/well.mjs": 'postMessage("well");',
  };
  const body = `return await new Promise((done) => {
    const worker = new Worker(new URL(request, import.meta.url), { type: "module" });
    worker.onmessage = ({ data }) => done(data);
    worker.onerror = (event) => done(event.preventDefault() ?? "failed");
  });`;
  await using bench = benchFor("deno", sdkHandler(body), { files, keepAlive: true });
  assert.equal(await bench.value("./well.mjs"), "well");
  assert.equal(await bench.value("./store.mjs"), "failed");
  assert.equal(await bench.value("./cache.mjs"), "failed");
});

Deno.test("a handler's code is its root, or its file alone where secrets live, and code_paths", async () => {
  for (
    const [file, library, more, loads] of [
      ["handlers/a/b/work.ts", "../../lib.ts", {}, true],
      ["handlers/a/work.ts", "../lib.ts", { files: { "handlers/.env": "" } }, false],
      ["work.ts", "./lib.ts", {}, false],
      ["work.ts", "./lib.ts", { sandbox: { code_paths: ["lib.ts"] } }, true],
    ]
  ) {
    const exported = "export const one: number = 1;";
    await using bench = new Bench({
      files: {
        [file]: sdkHandler("return one;", `import { one } from "${library}";`),
        "lib.ts": exported,
        "handlers/lib.ts": exported,
        ...more.files,
      },
      binding: { handler: handler("deno", [file], { keep_alive: true }), sandbox: more.sandbox },
    });
    if (loads) assert.equal(await bench.value(), 1);
    else assert.match((await bench.failure("unsent", DENIED)).help, /code_paths/);
  }
});

Deno.test("a scope that is a link works by either name, behind either layer of the sandbox", async () => {
  for (const required of Deno.build.os === "linux" ? [false, true] : [false]) {
    await using bench = benchFor("deno", sdkHandler("return Deno.readTextFileSync(request);"), {
      keepAlive: true,
      files: { "volume/in.txt": "here" },
      binding: { grants: ["filesystem_read"], sandbox: { required, read_paths: ["data"] } },
    });
    Deno.symlinkSync("volume", bench.folder.path("data"));
    assert.deepEqual([await bench.value("data/in.txt"), await bench.value("volume/in.txt")], ["here", "here"]);
  }
});

Deno.test("axios from the project's node_modules works inside the sandbox, and is held by it", async () => {
  await using other = listen();
  await using listed = listen(({ url }) => url.endsWith("away") ? Response.redirect(other.url) : Response.json([1]));
  const source = sdkHandler("return (await axios.get(request)).data;", 'import axios from "axios";');
  for (const required of Deno.build.os === "linux" ? [false, true] : [false]) {
    await using bench = benchFor("deno", source, {
      keepAlive: true,
      files: { "package.json": { private: true } },
      binding: { grants: ["network"], sandbox: { required, network_hosts: [listed.host] } },
    });
    const flags = ["--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"];
    const installed = await finish(bench.folder.spawn(["npm", "install", ...flags, "axios@1.23.0"]));
    assert.equal(installed.code, 0, installed.stderr);
    assert.deepEqual(await bench.value(listed.url), [1]);
    await bench.failure("lost", DENIED, `${listed.url}away`);
  }
  assert.deepEqual(other.heard, []);
});
