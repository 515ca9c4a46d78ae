import { ABI_WITH_SCOPES, type WardenJob } from "./job.ts";
import {
  AT_EMPTY_PATH,
  AT_FDCWD,
  attempt,
  call,
  O_CLOEXEC,
  O_NOFOLLOW,
  O_PATH,
  type RawPath,
  rawPath,
  words,
} from "./system.ts";

const [EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, MAKE_CHAR, MAKE_BLOCK, TRUNCATE] = [1, 2, 4, 8, 64, 2048, 16384];
const READ = EXECUTE | READ_FILE | READ_DIR;
const FOR_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE;
const SCOPE_SOCKETS_AND_SIGNALS = 3;
const DEVICES = ["null", "zero", "full", "random", "urandom", "tty", "ptmx"].map((name) => `/dev/${name}`);

export const [DEVICE, FOLDER, FILE] = [0o02, 0o04, 0o10];

/** The kind of file that a descriptor is open on. */
export function kindOf(descriptor: number): number {
  const status = new Uint16Array(128);
  call("statx", descriptor, "", AT_EMPTY_PATH, 1, status);
  return status[14]! >> 12;
}

/**
 * The files that a process may read and change. Landlock's rules can only allow, so a folder with a read-only or hidden
 * path below it is "divided": it gets no rule, its other entries get one each, and the warden performs the remaining
 * operations for the process.
 */
export class WardenScopes {
  readonly #job: WardenJob;
  readonly #own: string[];
  readonly #rawOwn: RawPath[];
  readonly #readable: RawPath[];
  readonly #writable: RawPath[];
  readonly #hidden: RawPath[];
  readonly #unchanging: RawPath[];
  readonly #divided: RawPath[];
  /** Whether each journal may be written. */
  readonly #journals: Map<RawPath, boolean>;

  /** Nothing is hidden or read-only in the `own` folders. */
  constructor(job: WardenJob, own: string[]) {
    this.#own = own;
    this.#rawOwn = own.map(rawPath);
    this.#job = job;
    this.#journals = new Map(job.journals.map(({ path, isWritable }) => [rawPath(path), isWritable]));
    this.#writable = job.writable.map(rawPath);
    this.#readable = [...job.readable.map(rawPath), ...this.#writable];
    this.#hidden = job.hidden.map(rawPath);
    this.#unchanging = [...job.readOnly.map(rawPath), ...this.#hidden];
    this.#divided = [
      ...this.#readable.filter((scope) => holdsAny(scope, this.#hidden)),
      ...this.#writable.filter((scope) => holdsAny(scope, this.#unchanging)),
    ];
  }

  get areDivided(): boolean {
    return this.#divided.length > 0;
  }

  /** Whether Landlock's rules may allow less here than the policy does. */
  isDivided(path: RawPath): boolean {
    return liesIn(this.#divided, path) || this.isJournal(path);
  }

  isJournal(path: RawPath): boolean {
    return this.#journals.has(path);
  }

  mayRead(path: RawPath): boolean {
    return liesIn(this.#rawOwn, path) ||
      ((liesIn(this.#readable, path) || this.isJournal(path)) && !this.isHidden(path));
  }

  mayList(path: RawPath): boolean {
    return this.#job.listable.some((folder) => rawPath(folder) === path) && !this.isHidden(path);
  }

  isHidden(path: RawPath): boolean {
    return liesIn(this.#hidden, path);
  }

  mayChange(path: RawPath): boolean {
    const isWritable = liesIn(this.#writable, path) || this.#journals.get(path) === true;
    return liesIn(this.#rawOwn, path) || isWritable && !liesIn(this.#unchanging, path);
  }

  /** Whether the name may be removed or replaced. It may not if that would move or replace a protected path. */
  mayReplace(path: RawPath): boolean {
    return this.mayChange(path) && this.mayChange(path.slice(0, path.lastIndexOf("/"))) &&
      !holdsAny(path, this.#unchanging);
  }

  /** Whether `path` is an entry of a folder that has no rule for reading. */
  liesBesideHidden(path: RawPath): boolean {
    return holdsAny(path.slice(0, path.lastIndexOf("/")), this.#hidden);
  }

  /** Gives the descriptor of a Landlock ruleset. `spares` are the process's own, wherever they are moved. */
  ruleset(spares: string[]): number {
    const { abi, readable, writable } = this.#job;
    const handled = abi < 3 ? TRUNCATE - 1 : 2 * TRUNCATE - 1;
    const attributes = words(handled, 0, abi < ABI_WITH_SCOPES ? 0 : SCOPE_SOCKETS_AND_SIGNALS);
    const ruleset = call("landlock_create_ruleset", attributes, attributes.byteLength, 0);
    const allow = (descriptor: number, access: number): number =>
      call("landlock_add_rule", ruleset, 1, words(access & handled, descriptor), 0);

    function grant(path: string, access: number, less: RawPath[]): void {
      const raw = rawPath(path);
      if (liesIn(less, raw)) return;
      const descriptor = attempt("openat", AT_FDCWD, raw, O_PATH | O_NOFOLLOW | O_CLOEXEC);
      if (descriptor < 0) return;
      if (kindOf(descriptor) !== FOLDER) allow(descriptor, access & FOR_FILES);
      else if (!holdsAny(raw, less)) allow(descriptor, access);
      else for (const { name } of Deno.readDirSync(path)) grant(`${path.replace(/\/$/, "")}/${name}`, access, less);
      call("close", descriptor);
    }

    for (const path of [...readable, ...writable]) grant(path, READ, this.#hidden);
    for (const path of writable) grant(path, handled & ~(READ | MAKE_CHAR | MAKE_BLOCK), this.#unchanging);
    for (const path of this.#own) grant(path, handled & ~(MAKE_CHAR | MAKE_BLOCK), []);
    for (const path of spares) grant(path, handled & ~(MAKE_CHAR | MAKE_BLOCK), []);
    for (const path of DEVICES) grant(path, READ_FILE | WRITE_FILE, []);
    // A program on a terminal may open it again, by its name or as /dev/stderr.
    for (const stream of [0, 1, 2]) if (kindOf(stream) === DEVICE) allow(stream, READ_FILE | WRITE_FILE);
    return ruleset;
  }
}

function isWithin(folder: RawPath, path: RawPath): boolean {
  return path.startsWith(folder) && (path.length === folder.length || path[folder.length] === "/" || folder === "/");
}

function liesIn(folders: RawPath[], path: RawPath): boolean {
  return folders.some((folder) => isWithin(folder, path));
}

function holdsAny(folder: RawPath, paths: RawPath[]): boolean {
  return paths.some((path) => isWithin(folder, path));
}
