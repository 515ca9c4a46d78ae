import assert from "node:assert/strict";
import { join } from "node:path";
import { findProgram } from "../../src/platform/files/find_program.ts";
import { finish, Folder, REPOSITORY } from "../support/touba.ts";

export const PACKED = join(REPOSITORY, "dist/touba");

export function printed(program, ...args) {
  return new TextDecoder().decode(new Deno.Command(program, { args }).outputSync().stdout);
}

export function librariesOf(program) {
  return printed("ldd", program).match(/\/\S+/g);
}

const BUSYBOX = findProgram("busybox");
assert.ok(BUSYBOX && findProgram("bwrap"), "these tests need Debian's busybox-static and bubblewrap");
const APPLETS = printed(BUSYBOX, "--list").trim().split("\n").filter((name) => name !== "busybox");
const C_LIBRARIES = librariesOf(Deno.execPath());

/**
 * Runs a shell script in a root of busybox, the C libraries, /proc, /dev and dist/touba: with no network and no HOME,
 * not as root, and with only /tmp writable. `more` holds further arguments for bubblewrap.
 */
export async function inBareRoot(script, { libraries = C_LIBRARIES, proc = true, mayMount = false, more = [] } = {}) {
  using folder = new Folder();
  return await finish(folder.spawn([
    "bwrap",
    ...["--unshare-all", "--unshare-user", "--die-with-parent", "--cap-drop", "ALL"],
    ...mayMount ? ["--uid", "0", "--gid", "0", "--cap-add", "CAP_SYS_ADMIN"] : ["--uid", "1000", "--gid", "1000"],
    ...["--clearenv", "--setenv", "PATH", "/bin"],
    ...["--ro-bind", BUSYBOX, "/bin/busybox", ...APPLETS.flatMap((name) => ["--symlink", "busybox", `/bin/${name}`])],
    ...libraries.flatMap((path) => ["--ro-bind", path, path]),
    ...["--ro-bind", PACKED, "/bin/touba"],
    ...proc ? ["--proc", "/proc"] : [],
    ...["--dev", "/dev", "--bind", folder.root, "/tmp", "--chdir", "/tmp"],
    ...more,
    ...["--remount-ro", "/", "--remount-ro", "/dev", "/bin/sh", "-ec", script],
  ]));
}
