import { prepareExec } from "./exec.ts";
import type { WardenJob } from "./job.ts";
import { SIGKILL } from "./members.ts";
import { readProc } from "../process_tree.ts";
import { addressOf, AF_UNIX, attempt, call, libc, O_CLOEXEC, SOCK_STREAM, SyscallFailure, words } from "./system.ts";

const [PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS] = [1, 36, 38];
const [SET_MODE_FILTER, NEW_LISTENER, WAIT_KILLABLE] = [1, 8, 32];
const [CAPABILITY_VERSION, MSG_CMSG_CLOEXEC] = [0x20080522, 0x40000000];
const MADV_DOFORK = 11;

/** The exit status of a shell that cannot run a command. */
export const CANNOT_START = 126;

/** Starts the command under the ruleset and the filter, and gives the descriptor on which its requests arrive. */
export function start(
  job: WardenJob,
  ruleset: number,
  filter: Uint32Array<ArrayBuffer>,
): { pid: number; listener: number } {
  // The warden makes calls for the process, so it drops its capabilities to be no more powerful than the process.
  call("capset", new Uint32Array([CAPABILITY_VERSION, 0]), new Uint32Array(6));
  call("prctl", PR_SET_NO_NEW_PRIVS, 1);
  call("prctl", PR_SET_CHILD_SUBREAPER, 1);
  const channel = new Int32Array(2);
  call("socketpair", AF_UNIX, SOCK_STREAM | O_CLOEXEC, 0, channel);
  const exec = prepareExec([job.command, ...job.args], job.env);
  // A message of one byte that carries one descriptor, which is the fifth field of `rights`.
  const [byte, rights] = [new Uint8Array(1), new Int32Array([20, 0, 1, 1, -1, 0])];
  const vector = words(addressOf(byte), 1);
  const message = words(0, 0, addressOf(vector), 1, addressOf(rights), rights.byteLength, 0);

  const pid = fork();
  if (pid === 0) {
    // Only this thread survives the fork. V8 runs single-threaded, and nothing below waits for Deno's other threads.
    try {
      call("prctl", PR_SET_PDEATHSIG, SIGKILL);
      call("landlock_restrict_self", ruleset, 0);
      const program = words(filter.length / 2, addressOf(filter));
      rights[4] = call("seccomp", SET_MODE_FILTER, NEW_LISTENER | WAIT_KILLABLE, program);
      call("sendmsg", channel[1]!, message, 0);
      exec();
    } catch (thrown) {
      report(thrown);
    } finally {
      attempt("exit_group", CANNOT_START, byte, vector);
    }
  }
  call("close", channel[1]!);
  if (call("recvmsg", channel[0]!, message, MSG_CMSG_CLOEXEC) === 0) throw new Error("the process did not start");
  return { pid, listener: rights[4]! };
}

/** V8 marks its memory as not inherited by a fork. This undoes that, except for the kernel's pages, which refuse. */
export function fork(): number {
  const kernels = [...readProc(Deno.pid, "maps").matchAll(/^(\w+)-(\w+) .* \[v(?:var|dso).*$/gm)];
  const edges = ["0", ...kernels.flatMap(([, from, to]) => [from, to]), "7ffffffff000"].map((hex) =>
    BigInt(`0x${hex}`)
  );
  for (let at = 0; at < edges.length; at += 2) libc.madvise(edges[at]!, edges[at + 1]! - edges[at]!, MADV_DOFORK);
  const pid = libc.fork();
  if (pid < 0) throw new Error("the system allows no more processes");
  return pid;
}

export function report(thrown: unknown): void {
  const cause = thrown instanceof SyscallFailure
    ? `${thrown.call} failed with error ${thrown.errno}`
    : (thrown as Error).message;
  console.error(`touba's sandbox: ${cause}`);
}
