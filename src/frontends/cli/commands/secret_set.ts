import { join } from "node:path";
import { printableLine } from "../../../core/errors/printable.ts";
import { isFile, lineage } from "../../../platform/files/paths.ts";
import { PROJECT_FILE } from "../../../platform/project/project_file.ts";
import { seal } from "../../../platform/secrets/own_keys.ts";
import { readSecretValue } from "../../../platform/secrets/read_secret_value.ts";
import { DEFAULT_STORE_PATH } from "../../../platform/secrets/store.ts";
import { warnIfGitWouldCommit, warnIfShort } from "../../../platform/secrets/store_warnings.ts";
import { updateStore } from "../../../platform/secrets/update_store.ts";
import { defineCommand, usageError } from "../command.ts";
import { note, print, report, write } from "../terminal.ts";
import { checkHandle, entryOf, IDENTITY_FLAG, STORE_FLAG } from "./secret_arguments.ts";

export default defineCommand({
  operands: ["HANDLE"],
  flags: {
    "value-stdin": { help: "Read the value from standard input; a terminal is asked for it, without echo" },
    store: STORE_FLAG,
    identity: IDENTITY_FLAG,
  },
  example: "touba secret set OPENAI_API_KEY\ntouba secret set SIGNING_KEY --value-stdin < key.pem",
  run([handle], { "value-stdin": fromStdin, store = DEFAULT_STORE_PATH, identity }): void {
    checkHandle(handle);
    if (!fromStdin && !Deno.stdin.isTerminal()) {
      throw usageError("there is no terminal to ask for the value", "pipe the value in, and add --value-stdin");
    }
    const value = readSecretValue((text) => write(Deno.stderr, text), handle);
    const { entry, label } = entryOf(handle, identity);
    const verb = updateStore(store, (secrets) => {
      const wasSet = secrets.has(entry);
      secrets.set(entry, identity === undefined ? value : seal({ name: handle, identity }, value));
      return wasSet ? "Replaced" : "Stored";
    });
    print(`${verb} ${label} in ${printableLine(store)}`);
    report([...warnIfShort(handle, value), ...warnIfGitWouldCommit(store)]);
    if (store === DEFAULT_STORE_PATH) noteProjectAbove();
  },
});

/** The default store is the current folder's, which is not the one that a project further up reads. */
function noteProjectAbove(): void {
  const root = lineage(Deno.cwd()).find((folder) => isFile(join(folder, PROJECT_FILE)));
  if (root === undefined || root === Deno.cwd()) return;
  note(`The project in ${printableLine(root)} has a store of its own: to set the value for it, run this there.`);
}
