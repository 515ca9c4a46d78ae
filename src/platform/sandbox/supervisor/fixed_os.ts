/** Replaces `node:os` in a `deno` handler. It also patches the object that `require` returns. */

import process from "node:process";
import { FIXED_OS, FIXED_PROCESS } from "./fixed_system.ts";

Object.assign(process, FIXED_PROCESS);
const os = Object.assign(process.getBuiltinModule("node:os"), FIXED_OS);

export default os;
export const { arch, availableParallelism, constants, cpus, devNull, endianness, EOL, freemem, getPriority } = os;
export const { homedir, hostname, loadavg, machine, networkInterfaces, platform, release, setPriority, tmpdir } = os;
export const { totalmem, type, uptime, userInfo, version } = os;

/**
 * Redirects `node:os` inside packages, which the import map does not reach. It adds about 20 ms to start-up, so it is
 * called only when there are packages.
 */
export function standInForPackages(): void {
  process.getBuiltinModule("node:module").registerHooks({
    resolve(specifier, context, next) {
      const isImport = /^(node:)?os$/.test(specifier) && context.conditions.includes("import");
      return isImport ? { url: import.meta.url, shortCircuit: true } : next(specifier, context);
    },
  });
}
