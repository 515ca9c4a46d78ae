#!/usr/bin/env node
// The command that `npm install -g` gives: it starts Touba's source on the Deno that npm installed beside it.

import { spawn } from "node:child_process";
import { join } from "node:path";
import process from "node:process";
import { cachedProgram } from "./cached_program.mjs";
import { CannotStart } from "./cannot_start.mjs";
import { DENO_FLAGS, DROPPED_VARIABLES, SAVED_PREFIX, SAVED_VARIABLES, START_VARIABLES } from "./deno_settings.mjs";
import { findDeno } from "./installed.mjs";

try {
  start(findDeno(), cachedProgram());
} catch (thrown) {
  if (!(thrown instanceof CannotStart)) throw thrown;
  thrown.report();
}

function start(deno, { root, importMap, entry }) {
  const args = ["run", ...DENO_FLAGS, `--import-map=${importMap}`, entry, ...process.argv.slice(2)];
  const child = spawn(deno, args, { stdio: "inherit", env: environment(root) });
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
  // Windows sends Ctrl-C to the whole console, and to pass it on there would be to kill Touba outright.
  for (const signal of signals) process.on(signal, () => process.platform === "win32" || child.kill(signal));
  child.on("error", ({ code }) => {
    new CannotStart(`${deno} does not start (${code})`, "it needs glibc, and a folder that is not noexec").report();
  });
  child.on("exit", (code, signal) => {
    if (signal === null) process.exit(code);
    for (const each of signals) process.removeAllListeners(each);
    process.exitCode = 1;
    process.kill(process.pid, signal);
  });
}

function environment(root) {
  const env = { ...process.env };
  for (const name of DROPPED_VARIABLES) delete env[name];
  for (const name of SAVED_VARIABLES) {
    env[SAVED_PREFIX + name] = env[name];
    delete env[name];
  }
  return { ...env, ...START_VARIABLES, DENO_DIR: join(root, ".deno") };
}
