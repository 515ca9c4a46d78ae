/** Opens, creates, moves and removes files for the process, where the policy allows more than Landlock can express. */

import { holdsTerminal, isInside } from "./members.ts";
import { type Answers, type FolderEntry, type Held, PROCEED, type Request, type SyscallAnswer } from "./request.ts";
import { FILE, FOLDER, kindOf, type WardenScopes } from "./scopes.ts";
import {
  AT_FDCWD,
  call,
  EACCES,
  ENOENT,
  O_ACCMODE,
  O_CLOEXEC,
  O_CREAT,
  O_EXCL,
  O_NOCTTY,
  O_NOFOLLOW,
  O_NONBLOCK,
  O_TRUNC,
  type RawPath,
  rawPath,
  SyscallFailure,
} from "./system.ts";
import type { SpareKind, Spares } from "./spares.ts";

const [O_WRONLY, W_OK, AT_REMOVEDIR] = [1, 2, 0x200];
const SHARED_MEMORY = /^\/dev\/shm(?=\/|$)/;

/** `scratch` has the folders that stand in for /dev/shm and for hidden ones, and `replaced` are files that do so. */
export function fileCalls(
  scopes: WardenScopes,
  scratch: RawPath,
  replaced: Map<string, string>,
  spares?: Spares,
): Answers {
  const sharedMemory = `${scratch}/shm`;
  const pathIn = (r: Request, argument: number): RawPath => r.text(argument).replace(SHARED_MEMORY, () => sharedMemory);
  const isOurs = (path: RawPath): boolean => scopes.isDivided(path) || path.startsWith(sharedMemory);
  const umaskOf = (r: Request): number => parseInt(r.status("Umask"), 8);
  const takeUmask = (r: Request): number => call("umask", umaskOf(r));
  const takeSpare = (r: Request, kind: SpareKind, { path, folder, name }: FolderEntry, mode: number): boolean =>
    spares !== undefined && scopes.liesBesideHidden(path) && scopes.mayReplace(path) &&
    spares.place(kind, folder, name, mode & 0o7777 & ~umaskOf(r));

  /** Returns a failure instead of throwing it. The call is then left to the kernel, which gives the right error. */
  function look<Found>(find: () => Found): Found | SyscallFailure {
    try {
      return find();
    } catch (thrown) {
      if (thrown instanceof SyscallFailure) return thrown;
      throw thrown;
    }
  }

  function entry(r: Request, at: number, argument: number, use?: "new folder" | "file"): FolderEntry | undefined {
    const found = look(() => r.findEntry(at, pathIn(r, argument)));
    if (found instanceof SyscallFailure) return undefined;
    // A journal can only be created as a plain file, or removed. SQLite outside must not meet a link there.
    if (scopes.isJournal(found.path)) return use === "file" && scopes.mayChange(found.path) ? found : undefined;
    return (use === "new folder" ? scopes.mayChange(found.path) : scopes.mayReplace(found.path)) ? found : undefined;
  }

  function mayOpen({ path, descriptor }: Held, writes: boolean): boolean {
    const [, terminal] = /^\/dev\/pts\/(\d+)$/.exec(path) ?? [];
    if (terminal) return holdsTerminal(terminal);
    // Opening a pipe or a device could block the warden.
    if (![FILE, FOLDER].includes(kindOf(descriptor))) return false;
    const [proc, pid] = /^\/proc(?:\/(\d+))?(?:\/|$)/.exec(path) ?? [];
    if (proc) return !writes && (pid === undefined || isInside(Number(pid)));
    if (!writes && scopes.mayList(path)) return true;
    return isOurs(path) && (writes ? scopes.mayChange(path) : scopes.mayRead(path));
  }

  /** A denied file is reported as absent, because programs cope with missing settings but stop at unreadable ones. */
  function seemsAbsent({ path, descriptor }: Held): boolean {
    return !scopes.mayRead(path) && !scopes.isHidden(path) && !/^\/(proc\/|memfd:)/.test(path) &&
      kindOf(descriptor) === FILE;
  }

  function standInFor(r: Request, at: number, path: RawPath): string | undefined {
    // Java and OpenSSL reach the authorities through links in their own folders.
    const held = /cacerts$|\.(pem|crt)$/.test(path) ? look(() => r.find(at, path)) : { path };
    return held instanceof SyscallFailure ? undefined : replaced.get(held.path);
  }

  function open(r: Request, at: number, argument: number, flags: number, mode: number): SyscallAnswer {
    const path = look(() => pathIn(r, argument));
    if (path instanceof SyscallFailure || path === "") return PROCEED;
    const give = (from: number, name: RawPath, how: number): number =>
      r.give(r.own(call("openat", from, name, how | O_CLOEXEC | O_NOCTTY, mode)), flags);
    const standIn = flags & O_ACCMODE ? undefined : standInFor(r, at, path);
    if (standIn) return give(AT_FDCWD, rawPath(standIn), O_NOFOLLOW | O_NONBLOCK);
    // Most opens are of a runtime's own files, which Landlock allows without the warden.
    if (scopes.mayRead(path) && !isOurs(path)) return PROCEED;
    const held = look(() => r.find(at, path, !(flags & O_NOFOLLOW)));
    if (!(held instanceof SyscallFailure)) {
      const writes = (flags & (O_ACCMODE | O_TRUNC)) !== 0;
      if (mayOpen(held, writes)) return give(AT_FDCWD, held.handle, flags & ~O_NOFOLLOW);
      if (writes) return PROCEED;
      const hiddenKind = scopes.isHidden(held.path) && !scopes.mayRead(held.path) && kindOf(held.descriptor);
      if (hiddenKind === FILE) return give(AT_FDCWD, "/dev/null", flags & ~O_NOFOLLOW);
      // A test runner that walks the project stops at a folder that it cannot list.
      if (hiddenKind === FOLDER) return give(AT_FDCWD, `${scratch}/empty`, flags | O_NOFOLLOW);
      return seemsAbsent(held) ? -ENOENT : PROCEED;
    }
    const made = held.errno === ENOENT && flags & O_CREAT ? entry(r, at, argument, "file") : undefined;
    if (!made || !isOurs(made.path)) return path.startsWith(sharedMemory) ? -held.errno : PROCEED;
    // A spare is used only if the mode lets its owner read and write, because it is opened after it is in place.
    if ((mode & 0o600) === 0o600 && takeSpare(r, "file", made, mode)) {
      return open(r, at, argument, flags & ~(O_CREAT | O_EXCL), mode);
    }
    takeUmask(r);
    // O_EXCL ensures that this is not a pipe. If the name has been taken meanwhile, the new file is checked afresh.
    const result = look(() => give(made.folder, made.name, flags | O_EXCL));
    if (!(result instanceof SyscallFailure)) return result;
    const taken = look(() => r.find(AT_FDCWD, made.path, false));
    const mayTake = !(taken instanceof SyscallFailure) && mayOpen(taken, true);
    return mayTake ? give(AT_FDCWD, taken.handle, flags & ~O_NOFOLLOW) : -result.errno;
  }

  /**
   * `access` must agree with `open`. Git stops if a file that it may read then seems absent, and Playwright if a folder
   * that it may write then refuses.
   */
  function access(r: Request, at: number, argument: number): SyscallAnswer {
    const held = look(() => r.find(at, pathIn(r, argument)));
    if (held instanceof SyscallFailure) return PROCEED;
    if (seemsAbsent(held)) return -ENOENT;
    const isPlain = held.path.startsWith("/") && [FILE, FOLDER].includes(kindOf(held.descriptor));
    return r.int(argument + 1) & W_OK && isPlain && !scopes.mayChange(held.path) ? -EACCES : PROCEED;
  }

  function mkdir(r: Request, at: number, argument: number): SyscallAnswer {
    // This is answered here, since another thread could create the parent first, and Landlock would then deny the call.
    const found = look(() => r.findEntry(at, pathIn(r, argument)));
    if (found instanceof SyscallFailure && found.errno === ENOENT) return -ENOENT;
    const made = entry(r, at, argument, "new folder");
    if (!made || !isOurs(made.path)) return PROCEED;
    if (takeSpare(r, "folder", made, r.int(argument + 1))) return 0;
    takeUmask(r);
    return call("mkdirat", made.folder, made.name, r.int(argument + 1));
  }

  function unlink(r: Request, at: number, argument: number, flags: number): SyscallAnswer {
    const gone = entry(r, at, argument, "file");
    return gone && isOurs(gone.path) ? call("unlinkat", gone.folder, gone.name, flags) : PROCEED;
  }

  function symlink(r: Request, at: number, argument: number): SyscallAnswer {
    const made = entry(r, at, argument);
    return made && isOurs(made.path) ? call("symlinkat", r.text(0), made.folder, made.name) : PROCEED;
  }

  function move(
    name: "renameat2" | "linkat",
    from: FolderEntry | undefined,
    to: FolderEntry | undefined,
    flags = 0,
  ): SyscallAnswer {
    if (!from || !to || !(isOurs(from.path) || isOurs(to.path))) return PROCEED;
    return call(name, from.folder, from.name, to.folder, to.name, flags);
  }

  return {
    open: (r) => open(r, AT_FDCWD, 0, r.int(1), r.int(2)),
    openat: (r) => open(r, r.int(0), 1, r.int(2), r.int(3)),
    access: (r) => access(r, AT_FDCWD, 0),
    faccessat: (r) => access(r, r.int(0), 1),
    faccessat2: (r) => access(r, r.int(0), 1),
    creat: (r) => open(r, AT_FDCWD, 0, O_CREAT | O_WRONLY | O_TRUNC, r.int(1)),
    unlink: (r) => unlink(r, AT_FDCWD, 0, 0),
    unlinkat: (r) => unlink(r, r.int(0), 1, r.int(2)),
    link: (r) => move("linkat", entry(r, AT_FDCWD, 0), entry(r, AT_FDCWD, 1)),
    // The flags are dropped, because following a symbolic link would reach a file that was not checked.
    linkat: (r) => move("linkat", entry(r, r.int(0), 1), entry(r, r.int(2), 3)),
    ...scopes.areDivided && {
      mkdir: (r) => mkdir(r, AT_FDCWD, 0),
      mkdirat: (r) => mkdir(r, r.int(0), 1),
      rmdir: (r) => unlink(r, AT_FDCWD, 0, AT_REMOVEDIR),
      symlink: (r) => symlink(r, AT_FDCWD, 1),
      symlinkat: (r) => symlink(r, r.int(1), 2),
      rename: (r) => move("renameat2", entry(r, AT_FDCWD, 0), entry(r, AT_FDCWD, 1)),
      renameat: (r) => move("renameat2", entry(r, r.int(0), 1), entry(r, r.int(2), 3)),
      renameat2: (r) => move("renameat2", entry(r, r.int(0), 1), entry(r, r.int(2), 3), r.int(4)),
    },
  };
}
