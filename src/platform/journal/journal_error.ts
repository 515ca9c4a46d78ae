import { ToubaError } from "../../core/errors/touba_error.ts";

const HELP = {
  locked: "end whatever holds a write transaction on it, then try again",
  disk: "free some space on its disk, or check that disk; then try again",
  damaged: "restore it from a backup, or name a new journal with --state FILE; check by hand what its runs had done",
  other: "name a writable journal with --state FILE, or run without one with --state none",
};

type Cause = keyof typeof HELP;

/** By SQLite's primary result code: BUSY, LOCKED, NOMEM, IOERR, CORRUPT, FULL. */
const CAUSES: Record<number, Cause> = { 5: "locked", 6: "locked", 7: "disk", 10: "disk", 11: "damaged", 13: "disk" };

/** Neither SQLite nor the system quotes stored data in its message. */
export function journalError(path: string, thrown: unknown): ToubaError {
  if (thrown instanceof ToubaError) return thrown;
  const { message, errcode = 0 } = thrown as Error & { errcode?: number };
  return unavailable(path, message, message.includes("malformed") ? "damaged" : CAUSES[errcode & 0xff] ?? "other");
}

export function damaged(path: string, what: string): ToubaError {
  return unavailable(path, `it is damaged, and ${what} is not as Touba wrote it`, "damaged");
}

/** The temporary cause of a `JournalUnavailable` error. Damage is permanent, so it has none. */
export function causeOf(thrown: unknown): Cause | undefined {
  const isOurs = thrown instanceof ToubaError && thrown.code === "JournalUnavailable";
  return isOurs ? thrown.facts.machine_fault as Cause | undefined : undefined;
}

function unavailable(path: string, why: string, cause: Cause): ToubaError {
  return new ToubaError("JournalUnavailable", `cannot use the journal ${path}: ${why}`, {
    help: HELP[cause],
    facts: cause === "damaged" ? {} : { machine_fault: cause },
  });
}
