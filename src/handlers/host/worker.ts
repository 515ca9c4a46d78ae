/** The thread in which a `deno` handler runs, with the permissions that its grants give and no others. */

import { denoPlatform } from "../../../sdk/deno_platform.ts";
import { describeFault } from "../../../sdk/fault.ts";
import { FRAME, MARKER_VARIABLE, writeFrame } from "../../../sdk/frames.ts";
import type { HandlerJob } from "./job.ts";

const IDLE_CHECK_MS = 2;

const scope = self as unknown as { name: string; postMessage(status: number): void; caches?: unknown };
const job: HandlerJob = JSON.parse(scope.name);
const { write, variable } = denoPlatform();
const marker = variable(MARKER_VARIABLE)!;
const tellSupervisor = scope.postMessage.bind(scope);

/** In a Worker, Deno's own `exit` ends only the thread and loses the status. */
function exit(status: number = Deno.exitCode): never {
  tellSupervisor(status);
  for (const never = new Int32Array(new SharedArrayBuffer(4));;) Atomics.wait(never, 0, 0);
}

function crash(thrown: unknown): never {
  writeFrame(write, marker, FRAME.fault, JSON.stringify(describeFault(thrown, job.url)));
  return exit(1);
}

/** A script ends when it has nothing left to do, but a Worker waits for messages. Deno has no public way to ask. */
function exitWhenIdle(): void {
  const { core } = Reflect.get(Deno, Reflect.get(Deno, "internal"));
  Deno.unrefTimer(setInterval(() => core.eventLoopHasMoreWork() || exit(), IDLE_CHECK_MS));
}

Object.defineProperties(Deno, { exit: { value: exit }, args: { value: job.args } });
// It writes to disk and asks for no permission.
delete scope.caches;
addEventListener("error", ({ error }) => crash(error));
addEventListener("unhandledrejection", ({ reason }) => crash(reason));

writeFrame(write, marker, FRAME.started);
// A static import would not be checked against this thread's permissions.
import(job.url).then(exitWhenIdle, crash);
