import type { Air } from "../core/air/model.ts";
import type { Program } from "../core/air/program.ts";
import type { Manifest } from "../core/authority/manifest/manifest.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import type { OpenHost } from "./open_host.ts";

export interface StartedOn {
  air_digest: string;
  /** Whether an approved lock covered that program then. */
  is_approved: boolean | number;
}

/** What a journal knows of the program that a run started with. */
export interface KeptProgram {
  air: Air;
  /** When the first process that ran it had started. */
  storedAt: number;
}

/**
 * Combines the current manifest, secrets and lock with whichever program a run started with. Each program is read once,
 * however many runs use it.
 */
export class Deployment {
  /** A program includes the tools of the servers, so it is read again under each manifest. */
  #older = { under: undefined as Manifest | undefined, programs: new Map<string, Program>() };

  constructor(private readonly host: OpenHost) {}

  /** Throws if the run may not continue here. `find` is called only for a program other than the current one. */
  hostFor(run: StartedOn, find: () => KeptProgram | undefined): OpenHost {
    const { host } = this;
    if (run.air_digest === host.airDigest) return host;
    if (host.requiresLock && !run.is_approved) {
      throw mismatch("a lock is required, and none had approved the older program that this run started with");
    }
    if (this.#older.under !== host.bound?.manifest) this.#older = { under: host.bound?.manifest, programs: new Map() };
    const program = this.#older.programs.getOrInsertComputed(run.air_digest, () => this.#read(find()));
    return { ...host, program, todaysProgram: host.program, airDigest: run.air_digest, sources: [] };
  }

  #read(kept: KeptProgram | undefined): Program {
    if (!kept) throw mismatch("the program has changed, and the one that this run started with was not kept");
    // During a rolling upgrade, the manifest that this process has read may not bind what the newer program calls.
    if (kept.storedAt > this.host.openedAt) {
      throw new ToubaError("RunAirMismatch", "this run is on a program that was deployed after this process started", {
        help: "use the newer deployment",
        facts: { is_newer: true },
      });
    }
    return this.host.programOf(kept.air);
  }
}

function mismatch(message: string): ToubaError {
  return new ToubaError("RunAirMismatch", message, {
    help: "bring back the program that it started with, or cancel the run",
  });
}
