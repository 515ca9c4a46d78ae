import { nearest } from "../../../core/errors/nearest.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { DEFAULT_STORE_PATH, readStore } from "../../../platform/secrets/store.ts";
import { updateStore } from "../../../platform/secrets/update_store.ts";
import { defineCommand } from "../command.ts";
import { print } from "../terminal.ts";
import { checkHandle, entryOf, IDENTITY_FLAG, STORE_FLAG } from "./secret_arguments.ts";

export default defineCommand({
  operands: ["HANDLE"],
  flags: { store: STORE_FLAG, identity: IDENTITY_FLAG },
  example: "touba secret remove OPENAI_API_KEY",
  run([handle], { store = DEFAULT_STORE_PATH, identity }): void {
    checkHandle(handle);
    const handles = [...readStore(store)?.keys() ?? []];
    const { entry, label } = entryOf(handle, identity);
    if (!handles.includes(entry)) {
      const near = identity === undefined && nearest(handle, handles);
      throw new ToubaError("SecretNotResolved", `${label} is not in ${store}, so nothing was removed`, {
        help: near ? `did you mean ${near}?` : "see what the store holds: touba secret list",
      });
    }
    updateStore(store, (secrets) => secrets.delete(entry));
    print(`Removed ${label} from ${printableLine(store)}`);
  },
});
