import type { Ref } from "../../core/air/model.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { END_OF_TIME } from "../../core/runtime/time.ts";
import { digestOf } from "../../platform/journal/digest_of.ts";
import type { StoredRun } from "../../platform/journal/run_rows.ts";
import { RunRecords } from "../run_records.ts";
import type { RunService } from "../run_service.ts";
import type { Budgets, RunRequest } from "../run_spec.ts";
import { serverScope } from "../server_scope.ts";
import { draining } from "./holdable_handlers.ts";
import { Scheduler, type SchedulerSettings } from "./scheduler.ts";
import { Sweeper } from "./sweeper.ts";

export interface Started {
  runId: string;
  /** Set when an earlier request with the same key, or the same event, started the run. */
  isRepeat: boolean;
}

/** One delivery of a trigger's event. */
export interface Delivery {
  trigger: NonNullable<RunRequest["trigger"]>;
  eventId: string;
  /** How long the event's id is remembered from now, which may be `Infinity`. */
  keepMs?: number;
  /** Called only for a new event, with the number of runs today including this one. It may throw to refuse. */
  requestFor(runsToday: number): RunRequest;
}

/** Far longer than a signature is valid, so that a sender's own retries are recognised too. */
const EVENT_MEMORY_MS = 24 * 60 * 60 * 1000;

/** How a server's runs begin: each is checked, recognised if it has come before, stored, and given to the scheduler. */
export class Intake {
  readonly runs: Scheduler;
  /** How many starts are waiting for their commit. Each may yet take a place in the queue. */
  #starting = 0;

  /** `entries` are all that a run can start at on this server. */
  constructor(
    private readonly service: RunService,
    entries: Ref[],
    private readonly settings: SchedulerSettings & { budgets: Budgets },
  ) {
    this.runs = new Scheduler(new RunRecords(service.store), service, settings);
    this.offer(entries);
  }

  /** Sets the server's entries. Runs that start at any other entry are hidden from it. */
  offer(entries: Ref[]): void {
    const scope = this.runs.records.scope = serverScope(this.service.host, entries);
    this.service.scope = scope.service;
  }

  /** Starts the sweeper. From now on, a run's records also wait for as long as it takes to write them. */
  sweep(): void {
    this.service.store.database.commits.timeouts.owedMs = Infinity;
    void new Sweeper(this.runs, this.service, this.settings.log).run();
  }

  /** The same caller's same `idempotencyKey` gives the same run. */
  start(request: RunRequest, idempotencyKey?: string): Promise<Started> {
    const { scope, store: { requests } } = this.service;
    if (idempotencyKey === undefined) return this.#start(() => undefined, () => request);
    const digest = digestOf(scope, request.initiator, idempotencyKey);
    const content_digest = digestOf(request.entry.ref, request.inputs?.value);
    function find(): string | undefined {
      const [earlier] = requests.find(digest);
      if (earlier && earlier.content_digest !== content_digest) throw keyConflict();
      return earlier?.run_id;
    }
    return this.#start(find, () => request, (run_id) => requests.remember({ digest, run_id, content_digest }));
  }

  /** Starts a trigger's run, unless this event already did. A refused event is neither remembered nor counted. */
  deliver({ trigger, eventId, keepMs = EVENT_MEMORY_MS, requestFor }: Delivery): Promise<Started> {
    const { scope, store: { requests } } = this.service;
    const digest = digestOf(scope, trigger.ref, eventId);
    // Each delivery carries a fresh signature that could be replayed, so each extends how long the event is remembered.
    const keep_until = new Date(Math.min(Date.now() + keepMs, END_OF_TIME)).toISOString();
    return this.#start(
      () => requests.find(digest)[0]?.run_id,
      () => ({ ...requestFor(requests.countTriggered(scope!, trigger.ref)), trigger }),
      (run_id) => requests.remember({ digest, run_id, keep_until }),
    );
  }

  /** The three steps are one transaction: all that they write is on disk together, or not at all. */
  async #start(
    findEarlier: () => string | undefined,
    makeRequest: () => RunRequest,
    remember?: (runId: string) => void,
  ): Promise<Started> {
    const hasRoom = this.#starting++ < this.runs.queue.room;
    try {
      const found = await this.service.store.database.transaction("machine", () => {
        const found = findEarlier() ?? this.#accept(makeRequest(), hasRoom);
        remember?.(typeof found === "string" ? found : found.run_id);
        return found;
      });
      if (typeof found === "string") return { runId: found, isRepeat: true };
      this.runs.add(found);
      return { runId: found.run_id, isRepeat: false };
    } finally {
      this.#starting--;
    }
  }

  #accept(request: RunRequest, hasRoom: boolean): StoredRun {
    if (this.runs.draining.aborted) throw draining();
    if (!hasRoom) throw new ToubaError("ServerBusy", "the queue of runs is full", { help: "try again in a moment" });
    const stored = this.service.accept({ ...request, ...this.settings.budgets });
    if (stored.spec !== null) return stored;
    // The journal never keeps inputs that hold a secret, so such a run could not survive a crash.
    throw new ToubaError("SecretValueInRequest", "the inputs hold one of this server's secrets", {
      help: "leave it out; a tool receives its secrets by handle",
    });
  }
}

function keyConflict(): ToubaError {
  return new ToubaError("IdempotencyKeyConflict", "this Idempotency-Key came before with another entry or inputs", {
    help: "use a new key for each distinct request",
  });
}
