import { descendantsOf, readProc } from "../process_tree.ts";
import { Cgroup } from "./cgroup.ts";
import type { Limit, Limits } from "./protocol.ts";

const KB_PER_MB = 1024;

/** Touba's own wrapper processes, which do not count towards the limit. A relay inside bubblewrap has the most. */
const HELPER = /^[^\0]*\/bwrap\0|\/supervisor\/(relay|warden)\/main\.ts\0/;
const MAX_HELPERS = 4;

/** A process and its descendants, with their limits. If a cgroup is available, it enforces them between checks. */
export class Tree {
  readonly #limits: Limits;
  readonly #cgroup: Cgroup | undefined;

  constructor(root: number, limits: Limits) {
    this.#limits = limits;
    this.#cgroup = Cgroup.make(limits);
    this.#cgroup?.add(root);
    if (this.#cgroup) descendantsOf(root).forEach((pid) => this.#cgroup!.add(pid));
  }

  /** Call it once the root has ended. Gives the limit for which the kernel ended it, if it did. */
  close(): Limit | undefined {
    const exceeded = this.#cgroup?.exceeded;
    this.#cgroup?.remove();
    return exceeded;
  }

  check(members: number[]): Limit | undefined {
    const { max_processes, max_memory_mb } = this.#limits;
    const excess = members.length - max_processes;
    const isHelper = (pid: number): boolean => HELPER.test(readProc(pid, "cmdline"));
    if (excess > MAX_HELPERS || (excess > 0 && excess > members.filter(isHelper).length)) return "max_processes";
    const isOver = (size: (pid: number) => number): boolean =>
      members.reduce((sum, pid) => sum + size(pid), 0) > max_memory_mb * KB_PER_MB;
    // RSS is quick to read but counts a shared page once per process, so the slower PSS confirms it.
    return isOver(residentKb) && isOver(proportionalKb) ? "max_memory_mb" : this.#cgroup?.exceeded;
  }
}

function residentKb(pid: number): number {
  return Number(/^VmRSS:\s*(\d+)/m.exec(readProc(pid, "status"))?.[1] ?? 0);
}

function proportionalKb(pid: number): number {
  return Number(/^Pss:\s*(\d+)/m.exec(readProc(pid, "smaps_rollup"))?.[1] ?? residentKb(pid));
}
