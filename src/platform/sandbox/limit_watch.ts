import { helperCommand } from "./helper_command.ts";
import { Pipes } from "./pipes.ts";
import {
  INTERVAL_MS,
  type Limit,
  type Limits,
  messageReader,
  type Order,
  type WatcherReport,
} from "./supervisor/watcher/protocol.ts";

/** How long to wait, after a process has failed, for the watcher to report whether a limit was the cause. */
const REPORT_TIMEOUT_MS = 1000;

const watches = new Map<number, LimitWatch>();
let watcher: Pipes | undefined;

/** Has the watcher enforce limits on a process tree. A process that ends before the first check costs nothing. */
export class LimitWatch {
  readonly #order: Order;
  readonly #timer: ReturnType<typeof setInterval>;
  #onReport: () => void;
  #toldTo: Pipes | undefined;
  #exceeded: Limit | undefined;

  constructor(root: number, limits: Limits, end: () => void) {
    this.#order = { root, limits };
    this.#onReport = () => this.#exceeded && end();
    watches.set(root, this);
    this.#timer = setInterval(() => this.#tell(), INTERVAL_MS).unref();
  }

  /** Call it once the root has ended. Gives the limit that ended it, if one did. */
  async close({ success }: Deno.CommandStatus): Promise<Limit | undefined> {
    const { root } = this.#order;
    clearInterval(this.#timer);
    this.#toldTo?.write(`${JSON.stringify({ root })}\n`);
    if (this.#toldTo && !success && !this.#exceeded) {
      const { promise, resolve } = Promise.withResolvers<void>();
      const timeout = setTimeout(this.#onReport = resolve, REPORT_TIMEOUT_MS);
      await promise;
      clearTimeout(timeout);
    }
    watches.delete(root);
    return this.#exceeded;
  }

  take({ exceeded }: WatcherReport): void {
    this.#exceeded ??= exceeded;
    this.#onReport();
  }

  /** Sends the limits to the watcher. If the watcher has exited, a new one is started and they are sent again. */
  #tell(): void {
    try {
      watcher ??= startWatcher();
    } catch {
      // The machine has no room for another process just now.
      return;
    }
    if (this.#toldTo !== watcher) (this.#toldTo = watcher).write(`${JSON.stringify(this.#order)}\n`);
  }
}

function startWatcher(): Pipes {
  const { command, ...options } = helperCommand("watcher/main.ts");
  const streams = { stdin: "piped", stdout: "piped", stderr: "piped" } as const;
  const child = new Deno.Command(command, { ...options, ...streams, clearEnv: true, detached: true }).spawn();
  const pipes = new Pipes(child);
  child.unref();
  const read = messageReader((report: WatcherReport) => watches.get(report.root)?.take(report));
  pipes.drain("stdout", read).finally(() => {
    watcher = undefined;
    pipes.close();
  });
  return pipes;
}
