import { join } from "node:path";
import { backup, DatabaseSync } from "node:sqlite";
import { TemporaryFolder } from "../sandbox/temporary_folder.ts";
import { journalError } from "./journal_error.ts";
import { MIGRATIONS } from "./migrations/migrations.ts";

/** A copy that is made in several steps starts again at each write of a running server. */
const ALL_PAGES = 2 ** 31 - 1;

/**
 * A path at which to read a journal without migrating it. For an older journal that is a private copy, which lasts
 * until Touba exits.
 */
export async function copyIfOlder(path: string): Promise<string> {
  try {
    using sqlite = new DatabaseSync(path, { timeout: 30_000 });
    if (Number(sqlite.prepare("PRAGMA user_version").get()!.user_version) >= MIGRATIONS.length) return path;
    const copy = join(new TemporaryFolder("touba-journal-").path, "runs.sqlite");
    await backup(sqlite, copy, { rate: ALL_PAGES });
    return copy;
  } catch (thrown) {
    throw journalError(path, thrown);
  }
}
