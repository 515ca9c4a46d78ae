/** Landlock does not govern a file's mode, owner or times, so the warden changes them, and only in a writable scope. */

import type { Answers, Request } from "./request.ts";
import type { WardenScopes } from "./scopes.ts";
import {
  AT_EMPTY_PATH,
  AT_FDCWD,
  AT_SYMLINK_NOFOLLOW,
  call,
  EACCES,
  ENOENT,
  type RawPath,
  SyscallFailure,
  words,
} from "./system.ts";

export function metadataCalls(scopes: WardenScopes): Answers {
  function target(r: Request, at: number, path: RawPath, flags: number): RawPath {
    if (path === "" && !(flags & AT_EMPTY_PATH)) throw new SyscallFailure(ENOENT);
    const held = r.find(at, path, !(flags & AT_SYMLINK_NOFOLLOW));
    if (!scopes.mayChange(held.path)) throw new SyscallFailure(EACCES);
    return held.handle;
  }
  const byPath = (r: Request, flags = 0): RawPath => target(r, AT_FDCWD, r.text(0), flags);
  const byDescriptor = (r: Request): RawPath => target(r, r.int(0), "", AT_EMPTY_PATH);
  const byBoth = (r: Request, flags = 0): RawPath =>
    r.word(1) === 0n ? byDescriptor(r) : target(r, r.int(0), r.text(1), flags);

  const chmod = (file: RawPath, mode: number): number => call("fchmodat", AT_FDCWD, file, mode);
  const chown = (file: RawPath, user: number, group: number): number =>
    call("fchownat", AT_FDCWD, file, user, group, 0);

  /** `unit` is the number of nanoseconds in one unit of each time's fraction. Without it, times are whole seconds. */
  function touch(r: Request, file: RawPath, argument: number, unit?: bigint): number {
    if (r.word(argument) === 0n) return call("utimensat", AT_FDCWD, file, 0, 0);
    const [a, b, c, d] = new BigInt64Array(r.bytes(argument, unit ? 32 : 16).buffer);
    return call("utimensat", AT_FDCWD, file, unit ? words(a!, b! * unit, c!, d! * unit) : words(a!, 0, b!, 0), 0);
  }

  return {
    chmod: (r) => chmod(byPath(r), r.int(1)),
    fchmod: (r) => chmod(byDescriptor(r), r.int(1)),
    fchmodat: (r) => chmod(byBoth(r), r.int(2)),
    fchmodat2: (r) => chmod(byBoth(r, r.int(3)), r.int(2)),
    chown: (r) => chown(byPath(r), r.int(1), r.int(2)),
    lchown: (r) => chown(byPath(r, AT_SYMLINK_NOFOLLOW), r.int(1), r.int(2)),
    fchown: (r) => chown(byDescriptor(r), r.int(1), r.int(2)),
    fchownat: (r) => chown(byBoth(r, r.int(4)), r.int(2), r.int(3)),
    utime: (r) => touch(r, byPath(r), 1),
    utimes: (r) => touch(r, byPath(r), 1, 1000n),
    futimesat: (r) => touch(r, byBoth(r), 2, 1000n),
    utimensat: (r) => touch(r, byBoth(r, r.int(3)), 2, 1n),
    truncate: (r) => call("truncate", byPath(r), r.word(1)),
  };
}
