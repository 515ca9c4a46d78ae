import { dirname } from "node:path";
import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { parseExact } from "../../core/json/long_integer.ts";
import type { Durability } from "../../core/runtime/ports/journal.ts";
import { makePrivateFolder } from "../files/make_folder.ts";
import { inheritOwner } from "../files/ownership.ts";
import { Progress } from "../files/progress.ts";
import { Changes } from "./changes.ts";
import { checksum } from "./checksum.ts";
import { CommitQueue, type Transaction } from "./commit_queue.ts";
import { causeOf, damaged, journalError } from "./journal_error.ts";
import { MIGRATIONS } from "./migrations/migrations.ts";
import { removeSpools } from "./migrations/spools.ts";
import { hasLiveOwner } from "./owner.ts";
import { rebuild } from "./rebuild.ts";
import type { Statements } from "./statements.ts";
import { Ticker } from "./ticker.ts";

/** "TOUB", which tells a journal from any other SQLite file. */
const APPLICATION_ID = 0x544f5542;
/** SQLite waits for a lock by blocking the thread. That is acceptable while the journal opens, but not afterwards. */
const OPENING_TIMEOUT_MS = 30_000;
const BUSY_TIMEOUT_MS = 2;
/** How long a batched change may wait for others. */
const BATCH_MS = 20;

/** How many pages one transaction gives back, so that others wait for it only briefly. */
const SHRINK_PAGES = 1000;
/** Writers wait while a journal is rebuilt, so that is done only once there is much to gain. */
const REBUILD_AT_FREE_SHARE = 0.25;

/**
 * On macOS only `fullfsync` reaches the disk. `secure_delete` overwrites deleted or replaced business data at once,
 * because a later prune could not find it in free pages.
 */
const SETTINGS = `PRAGMA busy_timeout = ${OPENING_TIMEOUT_MS}; PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON;
  PRAGMA checkpoint_fullfsync = ON; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON`;

/** The journal's SQLite file: private, versioned, shared between processes. Any fault is `JournalUnavailable`. */
export class Database implements Statements {
  readonly commits = new CommitQueue((batch) => this.#commit(batch));
  /** Writes the changes that nothing waits for. */
  readonly batches = new Ticker(BATCH_MS);
  readonly changes = new Changes(() => this.#dataVersion());
  /** The version that the journal had when it was opened, which is 0 for a new one. */
  readonly versionFound: number;
  readonly #sqlite: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();
  #commitCount = 0;
  #durability: Durability = "process";

  constructor(readonly path: string) {
    try {
      createPrivately(path);
      this.#sqlite = new DatabaseSync(path);
      this.#sqlite.exec(SETTINGS);
      this.versionFound = this.#version();
      if (this.versionFound === 0) this.#allowShrinking();
      // This is checked at every open, since a journal that was restored from a backup may not be in WAL mode.
      if (!this.get("SELECT 1 FROM pragma_journal_mode WHERE journal_mode = 'wal'")) this.#enterWalMode();
      if (this.versionFound < MIGRATIONS.length) this.#migrate();
      this.#sqlite.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    } catch (thrown) {
      throw journalError(path, thrown);
    }
  }

  /** A reader never waits for a writer. */
  all<Row>(sql: string, ...values: SQLInputValue[]): Row[] {
    try {
      return this.#prepare(sql).all(...values) as Row[];
    } catch (thrown) {
      throw journalError(this.path, thrown);
    }
  }

  get<Row>(sql: string, ...values: SQLInputValue[]): Row | undefined {
    return this.all<Row>(sql, ...values)[0];
  }

  run(sql: string, ...values: SQLInputValue[]): number {
    return Number(this.#execute(sql, values).changes);
  }

  insert(sql: string, ...values: SQLInputValue[]): number {
    return Number(this.#execute(sql, values).lastInsertRowid);
  }

  /**
   * Runs `work` under the write lock, so what it reads cannot change under it, and resolves once that is committed.
   * If it throws, nothing of it is written. It may be run more than once, so it must change nothing but the database.
   */
  transaction<T>(durability: Durability, work: () => T, { isOwed = false } = {}): Promise<T> {
    const committed = this.commits.add({ durability, work, isOwed });
    this.commits.flush();
    return committed as Promise<T>;
  }

  /** A transaction that blocks the thread until it has the lock. Use it only before any run is under way. */
  transactionWhileOpening(work: () => void): void {
    this.#sqlite.exec(`PRAGMA busy_timeout = ${OPENING_TIMEOUT_MS}`);
    try {
      const [outcome] = this.#commit([{ durability: "process", work }]);
      if (outcome!.status === "rejected") throw outcome!.reason;
    } finally {
      this.#sqlite.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    }
  }

  /** A transaction of one statement. */
  write(durability: Durability, sql: string, ...values: SQLInputValue[]): Promise<number> {
    return this.transaction(durability, () => this.run(sql, ...values));
  }

  /** Reads stored JSON. What a run replays is stored with its checksum. */
  parse<T>(what: string, json: string, sum?: number): T {
    if (sum !== undefined && sum !== checksum(json)) throw damaged(this.path, what);
    try {
      return parseExact(json) as T;
    } catch {
      throw damaged(this.path, what);
    }
  }

  /** Why nothing can be written just now, if that is so. It never waits. */
  health(): ToubaError | undefined {
    const { failure, idle } = this.commits;
    // A load balancer sends nothing to an unhealthy server, so a probe write is needed to find out that it has
    // recovered.
    if (failure && !idle) this.write("process", `PRAGMA user_version = ${this.#version()}`).catch(() => {});
    return failure;
  }

  /** Gives some free pages back to the file system, and says whether there are more. */
  async shrink(): Promise<boolean> {
    const pragma = (name: string): number => this.get<Record<string, number>>(`PRAGMA ${name}`)![name]!;
    const free = pragma("freelist_count");
    if (free === 0) return false;
    if (pragma("auto_vacuum") === 0) {
      if (free >= pragma("page_count") * REBUILD_AT_FREE_SHARE) await rebuild(this.path);
      return false;
    }
    await this.transaction("process", () => this.all(`PRAGMA incremental_vacuum(${SHRINK_PAGES})`));
    return pragma("freelist_count") > 0;
  }

  async close(): Promise<void> {
    while (this.commits.idle) await this.commits.idle;
    this.batches.stop();
    this.#sqlite.close();
  }

  #commit(batch: Transaction[]): PromiseSettledResult<unknown>[] {
    try {
      this.#demand(batch.some(({ durability }) => durability === "machine") ? "machine" : "process");
      this.run("BEGIN IMMEDIATE");
      const outcomes = batch.map(({ work }) => this.#isolated(work, batch.length === 1));
      if (this.#sqlite.isTransaction) this.run("COMMIT");
      this.#commitCount++;
      return outcomes;
    } catch (thrown) {
      if (this.#sqlite.isTransaction) this.run("ROLLBACK");
      throw journalError(this.path, thrown);
    }
  }

  /** Undoes the work if it throws. A savepoint makes SQLite copy each page, so a batch of one skips it. */
  #isolated(work: () => unknown, isAlone: boolean): PromiseSettledResult<unknown> {
    if (!isAlone) this.run("SAVEPOINT work");
    let outcome: PromiseSettledResult<unknown>;
    try {
      outcome = { status: "fulfilled", value: work() };
    } catch (reason) {
      // After a fault of the disk, SQLite may have rolled back the whole batch by itself.
      if (causeOf(reason) === "disk" || !this.#sqlite.isTransaction) throw reason;
      this.run(isAlone ? "ROLLBACK" : "ROLLBACK TO work");
      outcome = { status: "rejected", reason };
    }
    if (!isAlone) this.run("RELEASE work");
    return outcome;
  }

  /**
   * In WAL mode every commit survives a crash of the process. FULL also waits for the disk, to survive a power loss.
   */
  #demand(durability: Durability): void {
    if (durability === this.#durability) return;
    this.#sqlite.exec(`PRAGMA synchronous = ${durability === "machine" ? "FULL" : "NORMAL"}`);
    this.#durability = durability;
  }

  #execute(sql: string, values: SQLInputValue[]): ReturnType<StatementSync["run"]> {
    try {
      return this.#prepare(sql).run(...values);
    } catch (thrown) {
      throw journalError(this.path, thrown);
    }
  }

  #prepare(sql: string): StatementSync {
    let statement = this.#statements.get(sql);
    if (!statement) this.#statements.set(sql, statement = this.#sqlite.prepare(sql));
    return statement;
  }

  /**
   * SQLite's counter leaves out this connection's own commits, so they are added. The next real read reports any error.
   */
  #dataVersion(): string {
    try {
      return `${this.get<{ data_version: number }>("PRAGMA data_version")!.data_version} ${this.#commitCount}`;
    } catch {
      return "unreadable";
    }
  }

  #version(): number {
    const { id, version, tables } = this.get<{ id: number; version: number; tables: number }>(`
      SELECT application_id AS id, user_version AS version, (SELECT count(*) FROM sqlite_schema) AS tables
      FROM pragma_application_id, pragma_user_version`)!;
    if (id !== APPLICATION_ID && tables > 0) {
      throw new ToubaError("JournalUnavailable", `${this.path} is another program's database, not a journal`, {
        help: "name another file with --state",
      });
    }
    if (version <= MIGRATIONS.length) return version;
    throw new ToubaError("UnsupportedJournalVersion", `${this.path} was written by a newer Touba`, {
      help: "upgrade Touba, or name another journal with --state",
    });
  }

  #migrate(): void {
    using _progress = new Progress(this.versionFound > 0 ? "upgrading the journal, which is done once" : undefined);
    this.transactionWhileOpening(() => {
      const version = this.#version();
      // After a migration, the older process could no longer record the outcome of a call that it has under way.
      if (version > 0 && version < MIGRATIONS.length && hasLiveOwner(this.path)) {
        throw new ToubaError("UnsupportedJournalVersion", `an older Touba is still using ${this.path}`, {
          help: "stop it, and this one then migrates the journal; or use the older Touba for this command",
        });
      }
      for (const { functions = {}, before, sql, after } of MIGRATIONS.slice(version)) {
        for (const [name, call] of Object.entries(functions)) this.#sqlite.function(name, call as () => SQLInputValue);
        before?.(this);
        this.#sqlite.exec(sql);
        after?.(this);
      }
      this.#sqlite.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${MIGRATIONS.length}`);
    });
    removeSpools(this.path);
  }

  /** This setting takes effect only before the first write. If another process is already writing, it has set it. */
  #allowShrinking(): void {
    try {
      this.#sqlite.exec("PRAGMA auto_vacuum = INCREMENTAL");
    } catch (thrown) {
      if (causeOf(journalError(this.path, thrown)) !== "locked") throw thrown;
    }
  }

  /** SQLite does not apply its busy timeout to this step, and several processes may create the journal at once. */
  #enterWalMode(): void {
    if (Deno.build.os !== "windows") Deno.chmodSync(this.path, 0o600);
    for (const deadline = performance.now() + OPENING_TIMEOUT_MS;;) {
      try {
        return this.#sqlite.exec("PRAGMA journal_mode = WAL");
      } catch (thrown) {
        if (causeOf(journalError(this.path, thrown)) !== "locked" || performance.now() > deadline) throw thrown;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1 + Math.random() * 10);
      }
    }
  }
}

/** SQLite gives its side files the mode and the owner of the main one. */
function createPrivately(path: string): void {
  makePrivateFolder(dirname(path));
  try {
    Deno.openSync(path, { createNew: true, write: true, mode: 0o600 }).close();
    inheritOwner(path);
  } catch (thrown) {
    if (!(thrown instanceof Deno.errors.AlreadyExists)) throw thrown;
  }
}
