import assert from "node:assert/strict";
import { inBareRoot } from "./bare_root.ts";

function assertRefusal({ code, stdout, stderr }, cause) {
  assert.deepEqual([code, stdout], [1, ""], stderr);
  assert.match(stderr, /^error\[ExecutableCannotStart\]: [^]+\n {2}help: .+\n$/);
  assert.match(stderr, cause);
}

Deno.test("init, prepare and run work with a TypeScript handler, on busybox and the C libraries alone", async () => {
  const { code, stdout, stderr } = await inBareRoot(`
    echo "user $(id -u), home [$HOME], runtimes [$(which node deno)], links [$(ip -o link | cut -d: -f2 | xargs)]"
    touch /elsewhere 2>/dev/null || echo "read-only"
    touba init app >/dev/null
    cd app
    touba prepare --mode write >/dev/null
    ls handlers/main/*.handler.ts
    touba run --project . --trace-out trace.json
    grep -o '"permissions"' trace.json
    touba doctor | grep -o 'node .*'`);
  assert.equal(code, 0, stderr);
  assert.deepEqual(stdout.replace(/ +/g, " ").trimEnd().split("\n"), [
    "user 1000, home [], runtimes [], links [lo]",
    "read-only",
    "handlers/main/greet.handler.ts",
    "Hello, world!",
    '"permissions"',
    "node not on PATH",
  ]);
});

Deno.test("with musl's loader in place of glibc, the launcher names musl", async () => {
  const more = ["--symlink", "/bin/busybox", "/lib/ld-musl-x86_64.so.1"];
  assertRefusal(await inBareRoot("touba version", { libraries: [], more }), /C library is musl.*Deno needs glibc/);
});

Deno.test("with no C library, or no /proc, the launcher says which", async () => {
  assertRefusal(await inBareRoot("touba version", { libraries: [] }), /needs glibc and libgcc_s/);
  assertRefusal(await inBareRoot("touba version", { proc: false }), /\/proc is not mounted/);
});

Deno.test("a noexec folder is named, with every other that was tried", async () => {
  const result = await inBareRoot("mount -t tmpfs -o noexec none /tmp; touba version", { mayMount: true });
  assertRefusal(
    result,
    /\/tmp\/touba-0: its file system is mounted noexec\n +\/var\/tmp\/touba-0: it cannot be made\n/,
  );
});

Deno.test("a cache that is noexec, or too small, gives way to the next", async () => {
  const { stdout, stderr } = await inBareRoot(
    `mkdir cache home
    mount -t tmpfs -o noexec none cache
    mount -t tmpfs -o size=5m none home
    XDG_CACHE_HOME=/tmp/cache HOME=/tmp/home touba version
    find . -name deno`,
    { mayMount: true },
  );
  assert.match(stdout, /^touba \d.*\n\.\/touba-0\/[^/]+\/deno\n$/, stderr);
  assert.equal(stderr, "");
});

Deno.test("a cache that others could have filled is never used", async () => {
  const { stdout, stderr } = await inBareRoot(`
    mkdir -p linked/real open/touba shared
    ln -s real linked/touba
    chmod 777 open/touba shared
    for cache in linked open shared; do XDG_CACHE_HOME=/tmp/$cache touba version >/dev/null; rm -r touba-1000; done
    find . -type f | wc -l`);
  assert.equal(stdout, "0\n", stderr);
});

Deno.test("a download that was cut short is named, and leaves nothing behind", async () => {
  const { stdout, stderr } = await inBareRoot("head -c 2000000 /bin/touba >cut; sh cut version || find touba-1000");
  assert.match(stderr, /cut is damaged or cut short/);
  assert.equal(stdout, "touba-1000\n");
});
