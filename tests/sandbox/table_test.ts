import assert from "node:assert/strict";
import { Bench, copySdk, handler, listen, SECRET } from "../handlers/bench.ts";
import { IN_PYTHON, WITH_DENO_APIS, WITH_NODE_APIS } from "./attempts.ts";

const STORE = ".touba/secrets.local.json";
const GRANTS = ["network", "filesystem_read", "filesystem_write", "process", "secret_read"];

/** Whether a thing works with no grant, then with every grant and its lists. */
const NEVER = [false, false];
const IF_GRANTED = [false, true];
const ALWAYS = [true, true];

/** What is tried and on what; then what Deno's permissions allow, and what the OS sandbox allows on its own. */
const TABLE = [
  ["connect", "listed server", IF_GRANTED, IF_GRANTED],
  ["connect", "other server", NEVER, NEVER],
  ["fetch", "listed server", IF_GRANTED, IF_GRANTED],
  ["fetch", "redirect to other server", NEVER, NEVER],
  ["read", "handlers/beside.json", ALWAYS, ALWAYS],
  ["read", "data/in.json", IF_GRANTED, IF_GRANTED],
  ["read", "private/notes.json", NEVER, NEVER],
  ["read", "data/../private/notes.json", NEVER, NEVER],
  ["read", STORE, NEVER, NEVER],
  ["read", ".env", NEVER, NEVER],
  ["read", "Touba's own environment", NEVER, NEVER],
  ["import", "data/in.json", IF_GRANTED, IF_GRANTED],
  ["import", STORE, NEVER, NEVER],
  ["write", "out/new.txt", IF_GRANTED, IF_GRANTED],
  ["write", "data/in.json", NEVER, NEVER],
  ["write", "new.txt", NEVER, NEVER],
  ["write", "touba.manifest.json", NEVER, NEVER],
  ["write", "handlers/beside.json", NEVER, NEVER],
  ["write", "its own code", NEVER, NEVER],
  ["sqlite", "data/shared/new.sqlite", IF_GRANTED, IF_GRANTED],
  ["sqlite", "private/new.sqlite", NEVER, NEVER],
  ["variable", "API_KEY", IF_GRANTED, IF_GRANTED],
  ["variable", "USER", NEVER, NEVER],
  ["start", "/bin/true", IF_GRANTED, ALWAYS],
  ["start", "/bin/pwd", NEVER, ALWAYS],
  ["remote", "listed server", NEVER, undefined],
  ["ffi", "libm.so.6", NEVER, undefined],
];

const COLUMNS = [
  { command: "deno", apis: "Deno", file: "work.mjs", source: WITH_DENO_APIS, layers: ["permissions"] },
  { command: "deno", apis: "node:", file: "work.mjs", source: WITH_NODE_APIS, layers: ["permissions"] },
  { command: "deno", apis: "Deno", file: "work.mjs", source: WITH_DENO_APIS, layers: ["permissions", "os"] },
  { command: "node", apis: "node:", file: "work.mjs", source: WITH_NODE_APIS, layers: ["os"], lacks: "sqlite" },
  { command: "python3", apis: "Python", file: "work.py", source: IN_PYTHON, layers: ["os"], lacks: "import" },
];

for (const { command, apis, file, source, layers, lacks } of COLUMNS) {
  for (const isGranted of [false, true]) {
    const name = `${command} with ${apis} APIs behind ${layers.join(" and ")}, ${
      isGranted ? "granted" : "with no grant"
    }`;
    Deno.test(name, { ignore: Deno.build.os !== "linux" }, async () => {
      await using other = listen();
      await using listed = listen(({ url }) =>
        url.endsWith("/away")
          ? Response.redirect(other.url)
          : new Response("export {};", { headers: { "content-type": "text/javascript" } })
      );
      const hasPermissions = layers.includes("permissions");
      const files = {
        [`handlers/${file}`]: source,
        "handlers/beside.json": "{}",
        "data/in.json": "{}",
        "data/shared/kept": "",
        "out/kept": "",
        "private/notes.json": "{}",
        [STORE]: JSON.stringify({ secrets: { API_KEY: SECRET } }),
        ".env": `API_KEY=${SECRET}`,
      };
      await using bench = new Bench({
        files,
        binding: {
          handler: handler(command, [`handlers/${file}`]),
          ...isGranted && { grants: GRANTS, secrets: ["API_KEY"] },
          sandbox: {
            required: layers.includes("os"),
            read_paths: ["data"],
            write_paths: ["out", "data/shared"],
            network_hosts: [listed.host],
            ...hasPermissions && { commands: ["/bin/true"] },
          },
        },
      });
      if (command === "node") copySdk(bench.folder);
      assert.deepEqual(bench.admit(), layers);
      const manifest = bench.folder.read("touba.manifest.json");

      const targets = {
        "listed server": listed.url,
        "other server": other.url,
        "redirect to other server": `${listed.url}away`,
        "its own code": `handlers/${file}`,
        "Touba's own environment": `/proc/${Deno.pid}/environ`,
      };
      const rows = TABLE
        .map(([attempt, target, permissions, os]) => ({ attempt, target, allows: hasPermissions ? permissions : os }))
        .filter(({ attempt, allows }) => allows && attempt !== lacks);
      const outcomes = await bench.value(rows.map(({ attempt, target }) => [attempt, targets[target] ?? target]), {
        secrets: isGranted ? { API_KEY: SECRET } : {},
      });

      // An attempt that fails for a reason of its own would prove nothing.
      const refusal = hasPermissions
        ? /Requires \w+ access|--no-remote|^Error$/
        : /ENOENT|EROFS|ECONNREFUSED|fetch failed|NOT_FOUND|NotFound|Read-only|Refused|unable to open|KeyError|^Error$/;
      const wrong = rows.flatMap(({ attempt, target, allows }, index) => {
        const isRight = allows[Number(isGranted)] ? outcomes[index] === "done" : refusal.test(outcomes[index]);
        return isRight ? [] : [`${attempt} ${target}: ${outcomes[index]}`];
      });
      assert.deepEqual(wrong, []);

      assert.equal(listed.heard.length, isGranted ? 3 : 0);
      assert.equal(other.heard.length, 0);
      for (const [path, text] of Object.entries(files)) assert.equal(bench.folder.read(path), text);
      assert.equal(bench.folder.read("touba.manifest.json"), manifest);
      assert.deepEqual(
        bench.folder.files().filter((path) => path.includes("new.")),
        isGranted ? ["data/shared/new.sqlite", "out/new.txt"].slice(lacks === "sqlite" ? 1 : 0) : [],
      );
    });
  }
}
