/**
 * The warden: the parent of a process under Landlock. It stays outside the sandbox, answers the system calls that the
 * seccomp filter sends it, and ends every process inside when the first one ends, or when Touba does.
 */

import { fileCalls } from "./file_calls.ts";
import { buildFilter } from "./filter.ts";
import { END_SIGNAL, WARDEN_VARIABLE, type WardenJob } from "./job.ts";
import { endAll, PROCESS_CALLS, reap, SIGKILL } from "./members.ts";
import { metadataCalls } from "./metadata_calls.ts";
import { makePrivateFolders } from "./private_folders.ts";
import { type Answers, LATER, Request } from "./request.ts";
import { WardenScopes } from "./scopes.ts";
import { connecting, goOnConnecting, POLLIN, socketCalls } from "./socket_calls.ts";
import { CANNOT_START, report, start } from "./start.ts";
import { attempt, call, type CallName, libc, numberOf, rawPath, SyscallFailure, words } from "./system.ts";
import { Spares } from "./spares.ts";

/** A terminal or Touba sends these to the whole group. They are meant for the process, so the warden ignores them. */
const GROUP_SIGNALS = { SIGHUP: 1, SIGINT: 2, SIGQUIT: 3, SIGTERM: 15 };
const SIG_IGN = 1n;
const REAP_EVERY_SECONDS = 1n;
const [SET_FLAGS, SYNC_WAKE_UP] = [0x40082104, 1];

/** The first version that lets a file move between folders. It came with Linux 5.19. */
const OLDEST_ABI = 2;

wasToldToEnd();
const job: WardenJob = JSON.parse(Deno.env.get(WARDEN_VARIABLE)!);
const scratch = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "touba-" }));
let spares: Spares | undefined;
let status = CANNOT_START << 8;
try {
  status = run();
} catch (thrown) {
  report(thrown);
}
endAll();
remove(scratch);
if (spares) remove(spares.store);
Deno.exit(status & 0x7f ? 128 + (status & 0x7f) : status >> 8);

/** Gives the process's wait status. */
function run(): number {
  job.abi = Math.min(job.abi, attempt("landlock_create_ruleset", 0, 0, 1));
  if (job.abi < OLDEST_ABI) throw new Error(job.abi < 1 ? "it is switched off or absent" : "it is of version 1");
  const touba = call("pidfd_open", job.touba, 0);
  const replaced = makePrivateFolders(job, scratch);
  Deno.chdir(job.cwd);
  const scopes = new WardenScopes(job, job.home ? [scratch, job.home] : [scratch]);
  if (job.spareStore) spares = new Spares(Deno.makeTempDirSync({ dir: job.spareStore, prefix: "spares-" }));
  const always = { ...fileCalls(scopes, rawPath(scratch), replaced, spares), ...metadataCalls(scopes) };
  const filter = buildFilter(job, [...Object.keys(always) as CallName[], "connect"]);
  const { pid, listener } = start(job, scopes.ruleset(spares?.paths ?? []), filter);
  for (const signal of Object.values(GROUP_SIGNALS)) libc.signal(signal, SIG_IGN);
  const answers: Answers = { ...always, ...socketCalls(scopes, job.network), ...PROCESS_CALLS };
  const byNumber = new Map(Object.entries(answers).map(([name, answer]) => [numberOf(name as CallName), answer]));
  const child = call("pidfd_open", pid, 0);

  // Linux 6.6 and later then run the warden on the caller's processor, which saves waking another.
  attempt("ioctl", listener, SET_FLAGS, SYNC_WAKE_UP);
  const timeout = words(0, 0);
  let polled = new Int32Array();

  for (;;) {
    const sockets = [...connecting.keys()];
    const awaited = sockets.flatMap((each) => [each, connecting.get(each)!.event]);
    const wanted = [touba, POLLIN, child, POLLIN, listener, POLLIN, ...awaited];
    if (polled.length !== wanted.length) polled = new Int32Array(wanted.length);
    polled.set(wanted);
    timeout.set([REAP_EVERY_SECONDS, 0n]);
    attempt("ppoll", polled, polled.length / 2, timeout, 0, 0);
    const eventsOf = (index: number): number => polled[2 * index + 1]! >> 16;
    const ended = reap(pid);
    if (ended !== undefined || eventsOf(0) || wasToldToEnd()) return ended ?? SIGKILL;
    sockets.filter((_, index) => eventsOf(3 + index)).forEach(goOnConnecting);
    const request = eventsOf(2) & POLLIN ? Request.receive(listener) : undefined;
    if (!request) continue;
    try {
      const answer = byNumber.get(request.number)!(request);
      if (answer !== LATER) request.answer(answer);
    } catch (thrown) {
      if (!(thrown instanceof SyscallFailure)) throw thrown;
      request.answer(-thrown.errno);
    }
  }
}

/**
 * The warden never yields to Deno's event loop, so it cannot use a signal listener. The handler is libc's `sigignore`
 * instead: if the signal is now ignored, it has arrived.
 */
function wasToldToEnd(): boolean {
  return libc.signal(END_SIGNAL.number, Deno.UnsafePointer.value(libc.sigignore)) === SIG_IGN;
}

/** The process may have left read-only folders, such as Go's module cache. */
function remove(folder: string): void {
  try {
    if (!Deno.lstatSync(folder).isDirectory) return;
    Deno.chmodSync(folder, 0o700);
    for (const { name, isDirectory } of Deno.readDirSync(folder)) if (isDirectory) remove(`${folder}/${name}`);
    Deno.removeSync(folder, { recursive: true });
  } catch {
    // Something else has removed it already.
  }
}
