import { printableLine } from "../../errors/printable.ts";
import { readSecretValue } from "../../secrets/read_secret_value.ts";
import { DEFAULT_STORE_PATH } from "../../secrets/store.ts";
import { warnIfGitWouldCommit, warnIfShort } from "../../secrets/store_warnings.ts";
import { updateStore } from "../../secrets/update_store.ts";
import { defineCommand, usageError } from "../command.ts";
import { print, report, write } from "../terminal.ts";
import { checkHandle, STORE_FLAG } from "./secret_arguments.ts";

export default defineCommand({
  operands: ["HANDLE"],
  flags: {
    "value-stdin": { help: "Read the value from standard input; a terminal is asked for it, without echo" },
    store: STORE_FLAG,
  },
  example: "touba secret set OPENAI_API_KEY\ntouba secret set SIGNING_KEY --value-stdin < key.pem",
  run([handle], { "value-stdin": fromStdin, store = DEFAULT_STORE_PATH }): void {
    checkHandle(handle);
    if (!fromStdin && !Deno.stdin.isTerminal()) {
      throw usageError("there is no terminal to ask for the value", "pipe the value in, and add --value-stdin");
    }
    const value = readSecretValue((text) => write(Deno.stderr, text), handle);
    const verb = updateStore(store, (secrets) => {
      const wasSet = secrets.has(handle);
      secrets.set(handle, value);
      return wasSet ? "Replaced" : "Stored";
    });
    print(`${verb} ${handle} in ${printableLine(store)}`);
    report([...warnIfShort(handle, value), ...warnIfGitWouldCommit(store)]);
  },
});
