import { resolve } from "node:path";
import { findProgram } from "../files/find_program.ts";
import { isFile } from "../files/paths.ts";
import { nodeChildProcess } from "../files/slow_builtins.ts";
import type { ProfileEntry } from "./profile.ts";

/** Why a command gave no value. Nothing that it printed is repeated, since that may hold the value. */
export interface CommandFailure {
  failure: string;
}

const MAX_OUTPUT_BYTES = 64 * 1024;
/** A failure is kept this many times as long as the command ran. */
const FAILURE_KEPT_TIMES = 3;

/** A program that prints a secret. It runs in the profile's folder, when the value is first needed. */
export class SecretCommand {
  /** The program, and each argument that is a file, such as the script that it runs. */
  readonly files: string[];
  readonly #program: string | undefined;
  #kept: { value: string | CommandFailure; until: number } | undefined;

  constructor(private readonly entry: ProfileEntry & { source: "command" }, private readonly folder: string) {
    const [name, ...args] = entry.command as [string, ...string[]];
    // Resolved once, so that a program which is later added earlier on PATH cannot replace it.
    this.#program = /[\\/]/.test(name) ? resolve(folder, name) : findProgram(name);
    this.files = [this.#program ?? [], args.map((arg) => resolve(folder, arg)).filter(isFile)].flat();
  }

  value(): string | CommandFailure {
    if (this.#kept && performance.now() < this.#kept.until) return this.#kept.value;
    const began = performance.now();
    const value = this.#run();
    const now = performance.now();
    // Touba does nothing else while the command runs, so one that hangs must not be tried again for every request.
    const keptMs = typeof value === "string" && value ? this.entry.ttl_ms : FAILURE_KEPT_TIMES * (now - began);
    this.#kept = { value, until: now + keptMs };
    return value;
  }

  #run(): string | CommandFailure {
    const { command, timeout_ms } = this.entry;
    if (!this.#program || !isFile(this.#program)) return { failure: "its program was not found" };
    const { error, status, signal, stdout } = nodeChildProcess().spawnSync(this.#program, command.slice(1), {
      cwd: this.folder,
      stdio: ["ignore", "pipe", "ignore"],
      encoding: "utf8",
      timeout: timeout_ms,
      killSignal: "SIGKILL",
      maxBuffer: MAX_OUTPUT_BYTES,
    });
    const code = (error as NodeJS.ErrnoException | undefined)?.code;
    if (code === "ETIMEDOUT") return { failure: `its command did not end within ${timeout_ms} ms` };
    if (code === "ENOBUFS") return { failure: `its command printed more than ${MAX_OUTPUT_BYTES} bytes` };
    if (error) return { failure: `its command could not start (${code})` };
    if (status !== 0) return { failure: `its command ended with ${signal ?? `status ${status}`}` };
    return stdout.replace(/\r?\n$/, "");
  }
}
