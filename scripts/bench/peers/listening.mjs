import { spawn } from "node:child_process";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

const TOKEN = "a-token-for-the-benchmark";
export const headers = { authorization: `Bearer ${TOKEN}` };

/** Starts a gateway, and gives its process id once it answers at `url`. */
export async function listening(command, args, url) {
  const { pid } = spawn(command, args, { env: { ...process.env, TOKEN }, stdio: ["pipe", "ignore", "ignore"] });
  const isUp = () => fetch(url, { method: "HEAD" }).then(() => true, () => false);
  for (const deadline = Date.now() + 60_000; !await isUp(); await sleep(50)) {
    if (Date.now() > deadline) throw new Error(`${command} did not listen at ${url}`);
  }
  return pid;
}
