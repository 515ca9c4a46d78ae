/**
 * A commit would take a quarter of a quick call through the gateway. So a read that is done is appended to a file of
 * this process's, which outlives a kill just as that commit would, and is committed with the others of its batch.
 */
import { ToubaError } from "../../core/errors/touba_error.ts";
import { parseJson } from "../../core/json/parse_json.ts";
import type { RunResult } from "../../core/runtime/result.ts";
import { LineEncoder } from "../files/line_encoder.ts";
import { causeOf, journalError } from "./journal_error.ts";
import { isAlive } from "./owner.ts";
import type { NewRun, RunStore } from "./run_store.ts";
import { createSideFile, removeSideFile, sideFileIds, sideFilePath } from "./side_files.ts";

const SPOOL_VERSION = "touba-spool-v1";
/** Past this much that is not committed, each run waits for its commit. */
const MAX_SPOOLED_BYTES = 1024 * 1024;
const RETRY_MS = 1000;

/** One line of a spool. */
interface Entry {
  version: string;
  run: NewRun;
  result: RunResult;
}

/** The runs that are done, and not yet in the journal. */
export class Spool {
  readonly #entries: Entry[] = [];
  readonly #encoder = new LineEncoder();
  #opened: { path: string; file: Deno.FsFile } | undefined;
  #bytes = 0;
  /** Set from a commit that failed until one that succeeds. */
  #retry: ReturnType<typeof setTimeout> | undefined;
  #committing: Promise<void> | undefined;

  constructor(private readonly store: RunStore) {}

  /** Gives `false`, having taken nothing, if the journal is failing or far behind, or the file cannot be written. */
  add(run: NewRun, result: RunResult): boolean {
    const entry = { version: SPOOL_VERSION, run, result };
    const isBehind = this.#retry || this.store.database.commits.failure || this.#bytes > MAX_SPOOLED_BYTES;
    if (isBehind || !this.#append(entry)) return false;
    this.#entries.push(entry);
    this.#committing ??= this.#commit();
    return true;
  }

  /** What could not be committed stays in the file, for whoever opens the journal next. */
  async close(): Promise<void> {
    this.store.database.commits.flush();
    await this.#committing;
    clearTimeout(this.#retry);
    if (!this.#opened) return;
    this.#opened.file.close();
    if (this.#entries.length === 0) removeSideFile(this.#opened.path);
  }

  #append(entry: Entry): boolean {
    // The newline comes first, to end any line that a full disk cut short.
    const line = this.#encoder.encode(`\n${JSON.stringify(entry)}`);
    try {
      const written = (this.#opened ??= this.#open()).file.writeSync(line);
      if (written === line.length) this.#bytes += written;
      return written === line.length;
    } catch {
      return false;
    }
  }

  #open(): { path: string; file: Deno.FsFile } {
    const { database, ownerId } = this.store;
    const path = sideFilePath(database.path, "spool", ownerId);
    return { path, file: createSideFile(path, database.path) };
  }

  async #commit(): Promise<void> {
    const { store } = this;
    const work = (): number => this.#entries.map(({ run, result }) => store.create(run, result)).length;
    try {
      do this.#entries.splice(0, await store.database.batch(work)); while (this.#entries.length > 0);
      this.#opened!.file.truncateSync();
      [this.#bytes, this.#retry] = [0, undefined];
    } catch {
      // Meanwhile each run waits for a commit of its own, and so says what is wrong.
      this.#retry = setTimeout(() => this.#committing = this.#commit(), RETRY_MS);
    }
    this.#committing = undefined;
  }
}

/** Commits the spool of each process that died with one. */
export function recoverSpools(store: RunStore): void {
  const { database } = store;
  try {
    for (const id of sideFileIds(database.path, "spool").filter((id) => !isAlive(database.path, id))) {
      const path = sideFilePath(database.path, "spool", id);
      database.transactionWhileOpening(() => {
        for (const { run, result } of readSpool(path)) {
          // A process may die between a commit and emptying its spool.
          if (!database.get("SELECT 1 FROM runs WHERE run_id = ?", run.run_id)) store.create(run, result);
        }
      });
      removeSideFile(path);
    }
  } catch (thrown) {
    // A full disk must not keep `runs prune` from opening the journal. The spool stays for the next to open it.
    if (causeOf(thrown) !== "disk") throw journalError(database.path, thrown);
  }
}

/** A line that was cut short is of a run whose caller was not answered on the strength of it. */
function readSpool(path: string): Entry[] {
  let lines: string[] = [];
  try {
    lines = Deno.readTextFileSync(path).split("\n");
  } catch (thrown) {
    // Another process was quicker to recover it.
    if (!(thrown instanceof Deno.errors.NotFound)) throw thrown;
  }
  const entries = lines.flatMap((line) => parseJson(line) as Entry | undefined ?? []);
  if (entries.every(({ version }) => version === SPOOL_VERSION)) return entries;
  throw new ToubaError("UnsupportedJournalVersion", `${path} was written by a newer Touba`, {
    help: "open the journal once with that Touba",
  });
}
