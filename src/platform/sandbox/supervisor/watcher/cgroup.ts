import { readProc } from "../process_tree.ts";
import type { Limit, Limits } from "./protocol.ts";

const MOUNT = "/sys/fs/cgroup";
const BYTES_PER_MB = 1024 * 1024;

/**
 * The kernel's limit counts threads, and a JVM or a browser has dozens. So it is set high, and only stops a fork bomb
 * between two of the watcher's checks.
 */
const THREADS_PER_PROCESS = 16;
const SPARE_THREADS = 512;
const MAX_THREADS = 4 * 1024 * 1024;
const REMOVAL_DELAY_MS = 200;

let parent: string | false | undefined;

/** A cgroup of version 2, in which the kernel itself refuses memory and threads past the limits. */
export class Cgroup {
  readonly #folder: string;

  private constructor(folder: string) {
    this.#folder = folder;
  }

  static make({ max_memory_mb, max_processes }: Limits): Cgroup | undefined {
    parent ??= findParent();
    if (!parent) return undefined;
    const cgroup = new Cgroup(`${parent}/touba-${crypto.randomUUID()}`);
    const threads = Math.min(max_processes * THREADS_PER_PROCESS + SPARE_THREADS, MAX_THREADS);
    const isMade = succeeds(() => Deno.mkdirSync(cgroup.#folder)) &&
      cgroup.#write("memory.max", max_memory_mb * BYTES_PER_MB) && cgroup.#write("pids.max", threads);
    if (!isMade) return void cgroup.remove();
    cgroup.#write("memory.swap.max", 0);
    cgroup.#write("memory.oom.group", 1);
    return cgroup;
  }

  add(pid: number): void {
    this.#write("cgroup.procs", pid);
  }

  get exceeded(): Limit | undefined {
    if (/^oom [1-9]/m.test(read(this.#folder, "memory.events"))) return "max_memory_mb";
    return /^max [1-9]/m.test(read(this.#folder, "pids.events")) ? "max_processes" : undefined;
  }

  remove(): void {
    this.#write("cgroup.kill", 1);
    const remove = (): boolean => succeeds(() => Deno.removeSync(this.#folder));
    if (!remove()) setTimeout(remove, REMOVAL_DELAY_MS).unref();
  }

  #write(file: string, value: number): boolean {
    return succeeds(() => Deno.writeTextFileSync(`${this.#folder}/${file}`, String(value), { create: false }));
  }
}

/**
 * A cgroup that has processes cannot delegate controllers, so the new one is a sibling of Touba's. That needs a parent
 * that belongs to this user, as under systemd on a desktop. It is not used if it would escape a limit set on Touba.
 */
function findParent(): string | false {
  const [, path] = /^0::(\/.+)$/m.exec(readProc(Deno.pid, "cgroup")) ?? [];
  if (path === undefined || Deno.uid() === 0) return false;
  const own = MOUNT + path;
  const above = own.slice(0, own.lastIndexOf("/"));
  const isUnlimited = ["memory.max", "memory.high", "cpu.max"].every((file) => !/^\d/.test(read(own, file)));
  const controllers = read(above, "cgroup.subtree_control").split(/\s/);
  const isUsable = controllers.includes("memory") && controllers.includes("pids");
  return isUnlimited && isUsable && Deno.statSync(above).uid === Deno.uid() && above;
}

function read(folder: string, file: string): string {
  let text = "";
  succeeds(() => text = Deno.readTextFileSync(`${folder}/${file}`));
  return text;
}

/** Failures are ignored, because the watcher's polling still enforces the limits. */
function succeeds(step: () => unknown): boolean {
  try {
    step();
    return true;
  } catch {
    return false;
  }
}
