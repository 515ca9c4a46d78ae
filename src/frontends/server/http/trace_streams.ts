import { ToubaError } from "../../../core/errors/touba_error.ts";
import { hasEnded } from "../../../core/runtime/phase.ts";
import type { TraceEvent } from "../../../core/runtime/trace.ts";
import type { RunRecords } from "../../../host/run_records.ts";
import { EventStream, type ServerSentEvent } from "../../../platform/http/event_stream.ts";
import { invalidRequest } from "./read_body.ts";

const MAX_STREAMS = 1000;
const RETRY_MS = 1000;

interface Reader {
  /** Throws once the reader may read no more. */
  checkAccess?(): void;
  /** The text that an event showed, for a reader that asked for messages. */
  textOf?(event: TraceEvent): string | undefined;
}

/**
 * Runs' traces as server-sent events. A stream reads the journal and never the live run: an id that a client has seen
 * then means the same event after a crash, and a slow reader holds nothing in memory and delays nobody.
 */
export class TraceStreams {
  readonly #open = new Set<EventStream>();
  readonly #closing = new AbortController();

  constructor(private readonly records: RunRecords) {}

  respond(runId: string, lastEventId: string | undefined, { checkAccess, textOf }: Reader = {}): Response {
    const run = this.records.summary(runId);
    if (lastEventId && !/^\d{1,15}$/.test(lastEventId)) {
      throw invalidRequest("Last-Event-ID is not the id of an event", "send the last id that the stream gave");
    }
    const from = lastEventId ? Number(lastEventId) + 1 : 0;
    // 204 is the only successful status that makes an EventSource stop reconnecting.
    if (hasEnded(run) && this.records.traceFrom(run, from).length === 0) return new Response(null, { status: 204 });
    if (this.#open.size >= MAX_STREAMS) {
      throw new ToubaError("ServerBusy", `${MAX_STREAMS} event streams are open`, { help: "poll the run instead" });
    }
    const end = (): void => {
      stream.close();
      this.#open.delete(stream);
    };
    const stream = new EventStream({ checkAccess, onGone: end, retryMs: RETRY_MS });
    this.#open.add(stream);
    // If the run was pruned or the journal failed, the client is told which when it connects again.
    this.#follow(stream, runId, from, textOf).then(end, end);
    return stream.response;
  }

  /** Ends each stream with no `end` event, so that its client connects again. */
  close(): void {
    this.#closing.abort();
  }

  async #follow(stream: EventStream, runId: string, from: number, textOf: Reader["textOf"]): Promise<void> {
    /** Returns whether the stream has more events to wait for. */
    const catchUp = async (): Promise<boolean> => {
      while (stream.isOpen) {
        // The run is read first. Its last events are saved with its ending, so in this order none can be missed.
        const run = this.records.summary(runId);
        const events = this.records.traceFrom(run, from);
        if (events.length === 0) {
          if (hasEnded(run)) await stream.send({ event: "end", data: { status: run.status, reason: run.reason } });
          return !hasEnded(run);
        }
        from = events.at(-1)!.sequence_index + 1;
        await stream.send(...events.flatMap((event) => withMessage(event, textOf?.(event))));
      }
      return false;
    };
    for await (const _ of this.records.changes(this.#closing.signal, RETRY_MS)) if (!await catchUp()) return;
    await catchUp();
  }
}

/** A message comes before its event and has no id, so a client that resumes after that event has had both. */
function withMessage(event: TraceEvent, text: string | undefined): ServerSentEvent[] {
  const own = { id: event.sequence_index, event: event.kind, data: event };
  if (text === undefined) return [own];
  return [{ event: "message", data: { interaction_ref: event.payload.interaction_ref, text } }, own];
}
