import { resolve } from "node:path";
import { unlessAborted } from "../../core/runtime/clock.ts";
import type { LoadedProvider, ProviderModule } from "../../core/runtime/ports/provider.ts";
import type { Secrets } from "../../core/runtime/ports/secrets.ts";
import { fileUrl } from "../files/file_url.ts";
import { readText } from "../files/read_text.ts";
import { restoreOwnFiles } from "../sandbox/own_files.ts";
import { ProviderProcess } from "./provider_process.ts";

interface Started {
  process: ProviderProcess;
  provider: Promise<LoadedProvider>;
  isLoaded: boolean;
  waitingRuns: number;
}

/** A provider's module, which runs in a process of its own. It is trusted code, and has Touba's own permissions. */
export class ProviderFile implements ProviderModule {
  readonly #cwd = Deno.cwd();
  readonly #processes = new Set<ProviderProcess>();
  #latest: Started | undefined;

  /** `checkCode` rejects if the module no longer matches the supply-chain lock. */
  constructor(
    private readonly path: string,
    private readonly secrets: Secrets,
    private readonly checkCode: () => Promise<void> | undefined,
  ) {
    // A wrong path is reported before the run starts, and not halfway through it.
    readText(path);
  }

  async load(signal: AbortSignal): Promise<LoadedProvider> {
    const seen = this.#latest;
    if (!await seen?.process.isUsable()) {
      // On a server, this may be long after the lock was opened.
      await this.checkCode();
      await restoreOwnFiles();
      signal.throwIfAborted();
      // Another run may have started a process in the meantime.
      if (this.#latest === seen) this.#latest = this.#start();
    }
    const started = this.#latest!;
    started.waitingRuns++;
    try {
      return await unlessAborted(signal, started.provider);
    } catch (thrown) {
      // A module that failed to load or hangs is loaded afresh for the next run. A cancelled run leaves it for the
      // others.
      const isCancelled = signal.aborted && signal.reason?.name !== "TimeoutError";
      if (!started.isLoaded && (!isCancelled || started.waitingRuns === 1)) started.process.retire();
      throw thrown;
    } finally {
      started.waitingRuns--;
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#processes].map((process) => process.close()));
  }

  #start(): Started {
    const process = new ProviderProcess(this.#cwd, this.secrets);
    this.#processes.add(process);
    process.closed.then(() => this.#processes.delete(process));
    const provider = process.load(fileUrl(resolve(this.#cwd, this.path)), this.path).then(async (loaded) => {
      // The process keeps the code that it read, even if that was changed after the first check.
      await this.checkCode();
      started.isLoaded = true;
      return loaded;
    });
    const started: Started = { process, provider, isLoaded: false, waitingRuns: 0 };
    return started;
  }
}
