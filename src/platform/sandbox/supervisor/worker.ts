/** The thread in which a `deno` handler runs, with the permissions that its grants give and no others. */

import { denoPlatform } from "../../../../sdk/deno_platform.ts";
import { describeFault } from "../../../../sdk/fault.ts";
import { FRAME, LOGS_VARIABLE, MARKER_VARIABLE, writeFrame } from "../../../../sdk/frames.ts";
import { copyOfEnvironment } from "./copy_of_environment.ts";
import { FIXED_DENO } from "./fixed_system.ts";
import type { WorkerJob } from "./job.ts";
import { onRefusedHost } from "./on_refused_host.ts";
import { whenIdle } from "./when_idle.ts";

const scope = self as unknown as { name: string; postMessage(status: number): void; caches?: unknown };
const job: WorkerJob = JSON.parse(scope.name);
const { write } = denoPlatform();
const marker = job.environment[MARKER_VARIABLE]!;
const tellSupervisor = scope.postMessage.bind(scope);

/** In a Worker, Deno's own `exit` ends only the thread and loses the status. */
function exit(status: number = Deno.exitCode): never {
  tellSupervisor(status);
  for (const never = new Int32Array(new SharedArrayBuffer(4));;) Atomics.wait(never, 0, 0);
}

function crash(thrown: unknown): never {
  if (job.environment[LOGS_VARIABLE]) console.error(thrown);
  writeFrame(write, marker, FRAME.fault, JSON.stringify(describeFault(thrown, job.url)));
  return exit(1);
}

Object.defineProperties(Deno, {
  exit: { value: exit },
  // `process.argv` is made from this.
  mainModule: { value: job.url },
  env: { value: copyOfEnvironment(job.environment) },
});
Object.assign(Deno, FIXED_DENO);
if (job.hasPackages) (await import("./fixed_os.ts")).standInForPackages();
onRefusedHost((host) => writeFrame(write, marker, FRAME.refused, host));
// The Cache API writes to disk without any permission.
delete scope.caches;
addEventListener("error", ({ error }) => crash(error));
addEventListener("unhandledrejection", ({ reason }) => crash(reason));

writeFrame(write, marker, FRAME.started);
// A static import would not be checked against this thread's permissions.
import(job.url).then(() => whenIdle(exit), crash);
