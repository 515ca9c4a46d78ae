/** Runs in a thread of its own, so that it works even if the handler loops forever. Pid 0 means the process group. */
const WATCHER = `
const { workerData: { touba, parent } } = require("node:worker_threads");
function isAlive() {
  try {
    return process.ppid === parent && process.kill(touba, 0);
  } catch {
    return false;
  }
}
setInterval(() => isAlive() || process.kill(0, "SIGKILL"), 200);
`;

/** Ends this process and its children when Touba is gone, even if it was killed and could not do so itself. */
export async function endWithTouba(touba: number): Promise<void> {
  const [{ Worker }, { ppid }] = await Promise.all([import("node:worker_threads"), import("node:process")]);
  new Worker(WATCHER, { eval: true, execArgv: [], workerData: { touba, parent: ppid } }).unref();
}
