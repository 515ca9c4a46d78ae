import { dirname } from "node:path";
import { fileError } from "../files/file_error.ts";
import { makePrivateFolder } from "../files/make_folder.ts";
import { inheritOwner } from "../files/ownership.ts";
import { removeDrafts, replaceFile, statIfPresent } from "../files/write_file.ts";
import { formatStore, readStore } from "./store.ts";

/** Applies `change` to the store, one process at a time. A damaged store, or a `change` that throws, writes nothing. */
export function updateStore<Outcome>(file: string, change: (secrets: Map<string, string>) => Outcome): Outcome {
  using _lock = lockStore(file);
  const secrets = readStore(file) ?? new Map<string, string>();
  const outcome = change(secrets);
  removeDrafts([file]);
  replaceFile(file, formatStore(secrets), { mode: 0o600 });
  return outcome;
}

/** The system drops this lock when its holder dies. It is on a side file because the store itself gets replaced. */
function lockStore(file: string): Deno.FsFile {
  try {
    makePrivateFolder(dirname(file));
    const target = statIfPresent(file) ? Deno.realPathSync(file) : file;
    const lock = Deno.openSync(`${target}.lock`, { create: true, write: true, mode: 0o600 });
    inheritOwner(`${target}.lock`);
    lock.lockSync(true);
    return lock;
  } catch (thrown) {
    throw fileError(thrown, "write", file);
  }
}
