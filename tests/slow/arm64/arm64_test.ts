import assert from "node:assert/strict";
import { join } from "node:path";
import { finish, Folder, REPOSITORY } from "../../support/touba.ts";

const TARGET = "aarch64-unknown-linux-gnu";
const EXECUTABLE = join(REPOSITORY, `dist/touba-packed-${TARGET}`);
/** Where Debian's libc6-arm64-cross and libgcc-s1-arm64-cross put their files. */
const LIBRARIES = "/usr/aarch64-linux-gnu/lib";

/**
 * Touba starts more copies of its Deno, so the kernel itself must hand arm64 programs to qemu. Since Linux 6.7 a user
 * namespace can have that setting to itself, which leaves the machine as it was.
 */
const EMULATE = `set -e
  mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
  cat /usr/lib/binfmt.d/qemu-aarch64.conf > /proc/sys/fs/binfmt_misc/register
  mount -t overlay -o "lowerdir=$0:/usr/lib" none /usr/lib
  exec "$@"`;

const PROGRAM = `module probe

tool Look
    takes path as Text
    gives Text
`;

const HANDLER = `import { defineTool } from "@touba/sdk";
await defineTool({
  toolRef: "tool:probe/Look",
  inputSignature: [{ name: "path", type_ref: "builtin:Text" }],
  run: async ({ request }) => \`\${Deno.build.arch}: \${await Deno.readTextFile(request).catch(({ name }) => name)}\`,
});`;

Deno.test("the arm64 build, under qemu", { ignore: Deno.build.target !== "x86_64-unknown-linux-gnu" }, async (test) => {
  const binding = {
    handler: { kind: "process", command: "deno", args: ["handlers/look.ts"] },
    timeout_ms: 120_000,
    payload_constraints: { input: { path: { max_length: 20 } } },
  };
  using folder = new Folder({
    "probe.tb": PROGRAM,
    "handlers/look.ts": HANDLER,
    "handlers/own.txt": "its own",
    "private.txt": "not for the handler",
    "manifest.json": { manifest_version: "touba-manifest-v1", bindings: { "tool:probe/Look": binding } },
  });
  const packed = await finish(folder.spawn([Deno.execPath(), "task", "pack", TARGET], { cwd: REPOSITORY }));
  assert.equal(packed.code, 0, packed.stderr);
  for (const name of ["lib", "home"]) Deno.mkdirSync(folder.path(name));
  Deno.symlinkSync(LIBRARIES, folder.path("lib/aarch64-linux-gnu"));
  Deno.symlinkSync(join(LIBRARIES, "ld-linux-aarch64.so.1"), folder.path("lib/ld-linux-aarch64.so.1"));

  const emulated = ["unshare", "--map-root-user", "--mount", "--net", "sh", "-c", EMULATE, folder.path("lib")];
  const options = { clearEnv: true, env: { PATH: "/usr/bin:/bin", HOME: folder.path("home") } };
  const touba = (...args) => finish(folder.spawn([...emulated, EXECUTABLE, ...args], options));
  async function succeed(...args) {
    const { code, stdout, stderr } = await touba(...args);
    assert.equal(code, 0, stderr);
    return stdout;
  }
  function look(path) {
    folder.write("inputs.json", { path });
    return ["run", "probe.air.json", "--manifest", "manifest.json", "--inputs", "inputs.json", "--output", "result"];
  }

  await test.step("starts", async () => assert.match(await succeed("version"), /^touba \d/));

  await test.step("compiles to the same AIR as this machine", async () => {
    await succeed("compile", "probe.tb", "--out", "probe.air.json");
    await folder.touba(["compile", "probe.tb", "--out", "native.air.json"]);
    assert.equal(folder.read("probe.air.json"), folder.read("native.air.json"));
  });

  await test.step("calls a handler, confines it, and refuses what the manifest forbids", async () => {
    assert.match(await succeed(...look("handlers/own.txt")), /aarch64: its own/);
    assert.match(await succeed(...look("private.txt")), /aarch64: NotCapable/);
    assert.match((await touba(...look("a/path/that/is/far/too/long"))).stderr, /Constraint/);
  });
});
