import { readProc } from "../process_tree.ts";
import {
  addressOf,
  AT_FDCWD,
  attempt,
  call,
  type CallName,
  EFAULT,
  EINVAL,
  fromCString,
  O_CLOEXEC,
  O_NOFOLLOW,
  O_PATH,
  PATH_MAX,
  type RawPath,
  SyscallFailure,
  words,
} from "./system.ts";

const [RECEIVE, SEND, IS_VALID, ADD_DESCRIPTOR] = [0xc0502100, 0xc0182101, 0x40082102, 0x40182103];
const RESOLVE_NO_MAGICLINKS = 2;
const EBADF = 9;

/**
 * Lets the kernel carry the call out. The caller can change its memory and descriptors first, so this answer is safe
 * only where Landlock still decides, or where the arguments that were checked are plain numbers.
 */
export const PROCEED = Symbol();
/** The request will be answered later. */
export const LATER = Symbol();

/** A number is the call's result. A thrown `SyscallFailure` is its error. */
export type SyscallAnswer = number | typeof PROCEED | typeof LATER;
export type Answers = Partial<Record<CallName, (request: Request) => SyscallAnswer>>;

/** A file that the warden has open, so that it cannot be swapped between the check and the use. */
export interface Held {
  descriptor: number;
  path: RawPath;
  /** A path that leads to this very file. */
  handle: RawPath;
}

/** A name in a folder that the warden holds. */
export interface FolderEntry {
  folder: number;
  name: RawPath;
  path: RawPath;
}

// These buffers are reused, because every `open` comes through here and allocating costs more than a system call.
const buffer = new Uint8Array(PATH_MAX);
const [local, remote] = [words(addressOf(buffer), PATH_MAX), words(0, 0)];
const [received, response] = [new BigInt64Array(10), words(0, 0, 0)];

/** A system call of a sandboxed thread, which waits for the warden's answer. */
export class Request {
  readonly #listener: number;
  readonly #fields: bigint[];
  readonly #opened: number[] = [];
  readonly thread: number;
  readonly number: number;

  /** Returns `undefined` if a signal interrupted the caller first. */
  static receive(listener: number): Request | undefined {
    if (attempt("ioctl", listener, RECEIVE, received.fill(0n)) < 0) return undefined;
    return new Request(listener, [...received]);
  }

  private constructor(listener: number, fields: bigint[]) {
    this.#listener = listener;
    this.#fields = fields;
    this.thread = Number(BigInt.asIntN(32, fields[1]!));
    this.number = Number(BigInt.asIntN(32, fields[2]!));
  }

  word(argument: number): bigint {
    return this.#fields[4 + argument]!;
  }

  int(argument: number): number {
    return Number(BigInt.asIntN(32, this.word(argument)));
  }

  /** A copy of what an argument points to. */
  bytes(argument: number, length: number): Uint8Array<ArrayBuffer> {
    if (this.#read(argument, length) < length) throw new SyscallFailure(EFAULT);
    return buffer.slice(0, length);
  }

  text(argument: number): RawPath {
    const bytes = buffer.subarray(0, this.#read(argument, PATH_MAX));
    if (!bytes.includes(0)) throw new SyscallFailure(EFAULT);
    return fromCString(bytes);
  }

  #read(argument: number, length: number): number {
    remote.set([this.word(argument), BigInt(length)]);
    response[0] = this.#fields[0]!;
    const count = call("process_vm_readv", this.thread, local, 1, remote, 1, 0);
    // This confirms that the caller still waits. Had it exited, its id could belong to another process by now.
    call("ioctl", this.#listener, IS_VALID, response);
    return count;
  }

  /** A field of the caller's status, such as `Tgid`. */
  status(field: string): string {
    return new RegExp(`^${field}:\\s*(\\d+)`, "m").exec(readProc(this.thread, "status"))?.[1] ?? "0";
  }

  /** Closes the warden's descriptor once the request is answered. */
  own(descriptor: number): number {
    this.#opened.push(descriptor);
    return descriptor;
  }

  /** The file that the caller means by `path`, from its descriptor `at`. An empty path means that descriptor's own. */
  find(at: number, path: RawPath, follows = true): Held {
    const descriptor = this.#open(at, path, follows);
    const handle = `/proc/self/fd/${descriptor}`;
    const real = fromCString(buffer.subarray(0, call("readlinkat", AT_FDCWD, handle, buffer, PATH_MAX)));
    return { descriptor, handle, path: real.replace(/ \(deleted\)$/, "") };
  }

  /** As `find`, for a name that is to be made, removed or moved. */
  findEntry(at: number, path: RawPath): FolderEntry {
    const [, above, name, slashes] = /^(.*\/)?([^/]+)(\/*)$/s.exec(path) ?? [];
    if (name === undefined || name === "." || name === "..") throw new SyscallFailure(EINVAL);
    const folder = this.find(at, above ?? ".");
    return { folder: folder.descriptor, name: name + slashes, path: `${folder.path.replace(/\/$/, "")}/${name}` };
  }

  #open(at: number, path: RawPath, follows: boolean): number {
    // These paths go through /proc/self, which the warden would resolve to itself, so they are rewritten.
    path = path.replace(/^\/(?:dev(?=\/fd\b)|proc(?=\/mounts$))/, "/proc/self");
    const [, own, descriptor] = /^(\/proc\/(?:thread-)?self)(?:\/fd\/(\d+)$|\/|$)/.exec(path) ?? [];
    if (descriptor && follows) return this.#open(Number(descriptor), "", true);
    if (own) path = `/proc/${own.includes("thread") ? this.thread : this.status("Tgid")}${path.slice(own.length)}`;
    let from = AT_FDCWD;
    if (!path.startsWith("/")) {
      from = attempt(
        "openat",
        from,
        `/proc/${this.thread}/${at === AT_FDCWD ? "cwd" : `fd/${at}`}`,
        O_PATH | O_CLOEXEC,
      );
      if (from < 0) throw new SyscallFailure(EBADF);
      this.own(from);
    }
    if (path === "") return from;
    // A magic link in /proc could lead into another process's mounts, where the same path names another file.
    const how = words(O_PATH | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW), 0, RESOLVE_NO_MAGICLINKS);
    return this.own(call("openat2", from, path, how, how.byteLength));
  }

  /** Gives the caller a copy of the warden's descriptor, in the place of `replaced` if that is given. */
  give(descriptor: number, flags: number, replaced?: number): number {
    const fields = new Int32Array([0, 0, replaced === undefined ? 0 : 1, descriptor, replaced ?? 0, flags & O_CLOEXEC]);
    new BigInt64Array(fields.buffer)[0] = this.#fields[0]!;
    return call("ioctl", this.#listener, ADD_DESCRIPTOR, fields);
  }

  /** A negative number is an error. */
  answer(result: number | typeof PROCEED): void {
    const fields = result === PROCEED ? [0, 2 ** 32] : result < 0 ? [0, result >>> 0] : [result, 0];
    for (const descriptor of this.#opened) attempt("close", descriptor);
    response.set([this.#fields[0]!, ...fields.map(BigInt)]);
    attempt("ioctl", this.#listener, SEND, response);
  }
}
