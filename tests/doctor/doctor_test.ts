import assert from "node:assert/strict";
import { finish, Folder, TOUBA } from "../support/touba.ts";

const onLinux = { ignore: Deno.build.os !== "linux" };
const ATTEMPTS = ["a read", "an import", "a write", "a connection", "a child program"];

Deno.test("doctor tries five ways past each layer of the sandbox, and each is stopped", onLinux, async () => {
  using folder = new Folder();
  const { code, stdout } = await folder.touba(["doctor"]);
  assert.equal(code, 0, stdout);
  assert.deepEqual(stdout.match(/(?<=^ok +stopped ).+/gm), [...ATTEMPTS, ...ATTEMPTS], stdout);
});

Deno.test(
  "doctor names the back end in use, which is Landlock where bubblewrap fails, and tries a host list",
  onLinux,
  async () => {
    using folder = new Folder({ "bin/bwrap": "#!/bin/sh\nexit 1\n" });
    Deno.chmodSync(folder.path("bin/bwrap"), 0o755);
    for (const [name, PATH] of [["bubblewrap", Deno.env.get("PATH")], ["Landlock", folder.path("bin")]]) {
      const { code, stdout } = await folder.touba(["doctor"], { env: { PATH } });
      assert.equal(code, 0, stdout);
      assert.match(stdout, new RegExp(`^ok +OS sandbox +${name}, [^]*^ok +held a host list`, "m"));
    }
  },
);

Deno.test("where part of /proc is masked, as in Docker, doctor finds that Landlock holds", onLinux, async () => {
  using folder = new Folder();
  const masked = ["--unshare-user", "--uid", "1000", "--unshare-net", "--dev-bind", "/", "/", "--tmpfs", "/proc/sys"];
  const { code, stdout } = await finish(
    folder.spawn(["bwrap", ...masked, ...TOUBA, "doctor"], { env: { TMPDIR: folder.root } }),
  );
  assert.equal(code, 0, stdout);
  assert.match(stdout, /^ok +OS sandbox +Landlock, /m);
});

Deno.test("doctor fails when a sandbox starts and confines nothing", onLinux, async () => {
  // It keeps the arguments that say what to run, and opens the whole machine again after the others.
  const real = (await Array.fromAsync(Deno.env.get("PATH").split(":"), (each) =>
    Deno.realPath(`${each}/bwrap`).catch(() => {})))
    .find(Boolean);
  using folder = new Folder({
    "bin/bwrap": `#!/bin/sh
      for word; do
        shift
        if [ "$word" = -- ] && [ -z "$seen" ]; then seen=1; set -- "$@" --share-net --bind / /; fi
        set -- "$@" "$word"
      done
      exec ${real} "$@"`,
  });
  Deno.chmodSync(folder.path("bin/bwrap"), 0o755);
  const env = { PATH: `${folder.path("bin")}:${Deno.env.get("PATH")}` };
  const { code, stdout } = await folder.touba(["doctor"], { env });
  assert.equal(code, 1);
  assert.match(stdout, /^failed +OS sandbox [^]*did NOT stop a read[^]*did NOT stop a connection/m);
});
