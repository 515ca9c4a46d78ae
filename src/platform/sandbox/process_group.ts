import type { Limit, Limits } from "../../core/authority/grants/resource_limits.ts";
import { Deadline } from "./deadline.ts";
import { helperCommand } from "./helper_command.ts";
import { LimitWatch } from "./limit_watch.ts";
import { Pipes, type Take } from "./pipes.ts";

/** A process to start. `env` is its whole environment. */
export interface ProcessCommand {
  command: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
  windowsRawArguments?: boolean;
  /** Sent in place of SIGKILL, to a process that must first kill the descendants that have left its group. */
  killSignal?: Deno.Signal;
  /**
   * How many generations of processes are only the sandbox's wrappers. A SIGTERM to them would kill the rest at once.
   */
  wrappers?: number;
  limits?: Limits;
  /** Gives the process Touba's own streams in place of pipes. With `terminal`, it also stays in Touba's session. */
  streams?: "inherited" | "terminal";
}

export interface ExitStatus extends Deno.CommandStatus {
  /** The limit for which it was ended. */
  exceeded?: Limit;
}

/** The time between SIGTERM and SIGKILL: long enough to abort a request, and short enough not to hold up a run. */
const GRACE_PERIOD_MS = 100;
/** How long after the exit a child that left the group may keep the pipes open. */
const DRAIN_TIMEOUT_MS = 500;
const HELPER_TIMEOUT_MS = 2000;

const living = new Set<ProcessGroup>();
addEventListener("unload", () => living.forEach((group) => group.kill()));

/** A process and all that it starts. They end together: when it exits, when told to, or when Touba exits. */
export class ProcessGroup {
  readonly exited: Promise<ExitStatus>;
  readonly #child: Deno.ChildProcess;
  readonly #pipes: Pipes | undefined;
  readonly #wrappers: number | undefined;
  readonly #killSignal: Deno.Signal | undefined;

  /** Throws what the system says when the process cannot start. */
  constructor({ command, args, cwd, env, windowsRawArguments, killSignal, wrappers, limits, streams }: ProcessCommand) {
    this.#wrappers = wrappers;
    this.#killSignal = killSignal;
    const stream = streams ? "inherit" : "piped";
    const pipes = { stdin: stream, stdout: stream, stderr: stream } as const;
    // On Windows a detached process gets a console in place of its pipes.
    const detached = Deno.build.os !== "windows" && streams !== "terminal";
    const options = { args, cwd, env, windowsRawArguments, clearEnv: true, detached, ...pipes };
    this.#child = new Deno.Command(command, options).spawn();
    this.#pipes = streams ? undefined : new Pipes(this.#child);
    living.add(this);
    const watch = limits && new LimitWatch(this.pid, limits, () => this.kill());
    this.exited = this.#child.status.then(async (status) => {
      this.#signal("SIGKILL");
      // From here on, the pid may be reused by another process.
      living.delete(this);
      const exceeded = await watch?.close(status);
      return exceeded ? { ...status, success: false, exceeded } : status;
    });
  }

  /** A process that was given `streams` has no pipes. */
  get pipes(): Pipes {
    return this.#pipes!;
  }

  get pid(): number {
    return this.#child.pid;
  }

  /**
   * Passes on everything that the process prints. Resolves once it has exited and its pipes are closed. If a `Take`
   * throws, the process is killed.
   */
  async drain(output: { stdout: Take; stderr: Take }): Promise<void> {
    const { pipes } = this;
    const drained = Promise.all([pipes.drain("stdout", output.stdout), pipes.drain("stderr", output.stderr)]);
    const linger = this.exited.then(() => new Deadline(DRAIN_TIMEOUT_MS, () => pipes.close()));
    try {
      await drained;
    } catch (thrown) {
      // Nothing reads that pipe now, so the process would wait on it for ever.
      this.kill();
      throw thrown;
    } finally {
      (await linger).clear();
      pipes.close();
    }
  }

  kill(): void {
    if (this.#killSignal) this.tell(this.#killSignal);
    else this.#signal("SIGKILL");
  }

  /** Signals the first process alone. */
  tell(signal: Deno.Signal): void {
    this.#signal(signal, this.pid);
  }

  /** Sends SIGTERM to the group, and SIGKILL after the grace period. */
  async terminate(graceMs: number = GRACE_PERIOD_MS): Promise<void> {
    if (this.#wrappers === undefined) this.#signal("SIGTERM");
    else if (living.has(this)) await terminateBelow(this.pid, this.#wrappers);
    const grace = setTimeout(() => this.kill(), graceMs);
    await this.exited;
    clearTimeout(grace);
  }

  #signal(signal: Deno.Signal, target: number = Deno.build.os === "windows" ? this.pid : -this.pid): void {
    if (!living.has(this)) return;
    try {
      Deno.kill(target, signal);
    } catch {
      // Every member has ended already.
    }
  }
}

/** Sends SIGTERM through a helper, since Touba may not read /proc. If that fails, the later SIGKILL still ends them. */
async function terminateBelow(pid: number, generation: number): Promise<void> {
  await Promise.try(() => {
    const { command, args, ...options } = helperCommand("terminate.ts");
    const signal = AbortSignal.timeout(HELPER_TIMEOUT_MS);
    return new Deno.Command(command, { ...options, args: [...args, `${pid}`, `${generation}`], clearEnv: true, signal })
      .output();
  }).catch(() => {});
}
