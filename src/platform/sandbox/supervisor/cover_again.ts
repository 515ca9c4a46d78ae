/**
 * Puts a mask back in a running bubblewrap sandbox. Its arguments are a process above the sandbox, the generation that
 * is the first inside, `hidden` or `read-only`, and the path.
 */

import { descendantsOf } from "./process_tree.ts";
import { fork } from "./warden/start.ts";
import {
  AT_EMPTY_PATH,
  AT_FDCWD,
  AT_SYMLINK_NOFOLLOW,
  attempt,
  call,
  O_CLOEXEC,
  rawPath,
  words,
} from "./warden/system.ts";

const [NS_GET_USERNS, OPEN_TREE_CLONE, AT_RECURSIVE, MOUNT_ATTR_RDONLY, FROM_EMPTY_PATH] = [0xb701, 1, 0x8000, 1, 4];

const [root, generation, kind, path] = Deno.args;
const [inside] = descendantsOf(Number(root), Number(generation));
const mounts = call("openat", AT_FDCWD, `/proc/${inside}/ns/mnt`, O_CLOEXEC);
const owner = call("ioctl", mounts, NS_GET_USERNS);
const target = rawPath(path!);

// Only a process with one thread may enter a user namespace.
const pid = fork();
if (pid === 0) {
  let status = 1;
  try {
    call("setns", owner, 0);
    call("setns", mounts, 0);
    const source = kind === "hidden" ? "/dev/null" : target;
    const tree = call("open_tree", AT_FDCWD, source, OPEN_TREE_CLONE | AT_RECURSIVE | AT_SYMLINK_NOFOLLOW);
    call("mount_setattr", tree, "", AT_EMPTY_PATH, words(MOUNT_ATTR_RDONLY, 0, 0, 0), 32);
    call("move_mount", tree, "", AT_FDCWD, target, FROM_EMPTY_PATH);
    status = 0;
  } finally {
    attempt("exit_group", status);
  }
}
const status = new Int32Array([1]);
call("wait4", pid, status, 0, 0);
Deno.exit(status[0] === 0 ? 0 : 1);
