/** The sandbox's processes. The warden adopts their orphans, so they are exactly its descendants. */

import { descendantsOf, descendsFrom, kinOf, numbersIn, readProc } from "../process_tree.ts";
import { type Answers, PROCEED, type Request, type SyscallAnswer } from "./request.ts";
import { AT_FDCWD, attempt, EPERM, fromCString } from "./system.ts";

export const SIGKILL = 9;
const [ESRCH, ECHILD, WNOHANG, WALL] = [3, 10, 1, 0x40000000];
const MAX_ENDING_MS = 3000;

const status = new Int32Array(1);

export function isInside(pid: number): boolean {
  return descendsFrom(Deno.pid, pid);
}

function holdsAny(test: (pid: number, descriptor: number) => boolean): boolean {
  return descendantsOf(Deno.pid).some((pid) => numbersIn(`/proc/${pid}/fd`).some((each) => test(pid, each)));
}

/** Whether the pseudo-terminal of this number was made inside the sandbox. */
export function holdsTerminal(index: string): boolean {
  return holdsAny((pid, descriptor) => readProc(pid, `fdinfo/${descriptor}`).includes(`\ntty-index:\t${index}\n`));
}

export function holdsSocket(inode: string): boolean {
  return holdsAny((pid, descriptor) => {
    const target = new Uint8Array(32);
    attempt("readlinkat", AT_FDCWD, `/proc/${pid}/fd/${descriptor}`, target, target.length);
    return fromCString(target) === `socket:[${inode}]`;
  });
}

/** Collects the processes that have ended, and gives the wait status of `wanted` if it is among them. */
export function reap(wanted?: number): number | undefined {
  for (let pid; (pid = attempt("wait4", -1, status, WNOHANG | WALL, 0)) > 0;) if (pid === wanted) return status[0];
  return undefined;
}

/** Each process's group is killed too, because forks can outrun signals that are sent one by one. */
export function endAll(): void {
  const deadline = performance.now() + MAX_ENDING_MS;
  while (attempt("wait4", -1, 0, WNOHANG | WALL, 0) !== -ECHILD) {
    for (const pid of descendantsOf(Deno.pid)) for (const target of [-pid, pid]) attempt("kill", target, SIGKILL);
    reap();
    // The warden's own group is the last resort, since the warden dies with it.
    if (performance.now() > deadline) attempt("kill", -Deno.pid, SIGKILL);
  }
}

const onMember = (argument: number) => (r: Request): SyscallAnswer => {
  const pid = r.int(argument);
  return pid === 0 || isInside(pid) ? PROCEED : attempt("kill", pid, 0) === -ESRCH ? -ESRCH : -EPERM;
};

/** The group may include the warden or Touba, so the signal is sent only to its members inside the sandbox. */
function kill(r: Request): SyscallAnswer {
  const target = r.int(0);
  if (target > 0) return onMember(0)(r);
  const group = -target || kinOf(r.thread).group;
  const members = descendantsOf(Deno.pid).filter((pid) => target === -1 || kinOf(pid).group === group);
  for (const pid of members) attempt("kill", pid, r.int(1));
  return members.length > 0 ? 0 : -ESRCH;
}

/** Calls that affect another process, which must be inside the sandbox. The filter decides which reach the warden. */
export const PROCESS_CALLS: Answers = {
  kill,
  tkill: onMember(0),
  tgkill: onMember(0),
  rt_sigqueueinfo: onMember(0),
  rt_tgsigqueueinfo: onMember(0),
  fcntl: onMember(2),
  prlimit64: onMember(0),
  setpriority: onMember(1),
  sched_setparam: onMember(0),
  sched_setscheduler: onMember(0),
  sched_setaffinity: onMember(0),
  sched_setattr: onMember(0),
};
