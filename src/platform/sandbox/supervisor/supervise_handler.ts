import { PARENT_VARIABLE } from "../../../../sdk/frames.ts";
import type { HandlerJob, WorkerJob } from "./job.ts";

const WATCH_INTERVAL_MS = 200;

/** Runs the handler in a Worker that has only its permissions. No code of the handler's runs on this thread. */
export function superviseHandler(job: HandlerJob): Promise<never> {
  const touba = Deno.env.get(PARENT_VARIABLE);
  // Deno adds variables of its own, and the handler's children inherit whatever is left here.
  for (const name of Object.keys(Deno.env.toObject())) {
    if (!job.variables.includes(name)) Deno.env.delete(name);
  }

  const { url, hasPackages } = job;
  const workerJob: WorkerJob = { url, hasPackages, environment: Deno.env.toObject() };
  // With this variable set, `node:https` lists the root certificates, under a permission that a Worker cannot have.
  Deno.env.delete("NODE_EXTRA_CA_CERTS");
  const options = { type: "module", name: JSON.stringify(workerJob), deno: { permissions: job.permissions } } as const;
  const worker = new Worker(new URL("./worker.ts", import.meta.url), options);
  // Only this thread can give the process an exit status.
  worker.onmessage = ({ data }) => Deno.exit(Number.isInteger(data) ? data : 1);

  if (touba) {
    const watch = setInterval(() => isParent(Number(touba)) || endGroup(), WATCH_INTERVAL_MS);
    Deno.unrefTimer(watch);
  }
  return new Promise(() => {});
}

/** The process is probed as well, because on Windows `ppid` does not change when the parent exits. */
function isParent(pid: number): boolean {
  try {
    Deno.kill(pid, 0);
    return Deno.ppid === pid;
  } catch {
    return false;
  }
}

function endGroup(): void {
  Deno.kill(Deno.build.os === "windows" ? Deno.pid : -Deno.pid, "SIGKILL");
}
