import { printableLine } from "../../../core/errors/printable.ts";
import { holderOf } from "../../../platform/secrets/own_keys.ts";
import { DEFAULT_STORE_PATH, readStore, setCommand } from "../../../platform/secrets/store.ts";
import { defineCommand } from "../command.ts";
import { note, print } from "../terminal.ts";
import { entryOf, STORE_FLAG } from "./secret_arguments.ts";

export default defineCommand({
  operands: [],
  flags: { store: STORE_FLAG },
  example: "touba secret list",
  run(_, { store = DEFAULT_STORE_PATH }): void {
    const handles = [...readStore(store) ?? []].map(([handle, value]) => {
      const holder = holderOf(value);
      return holder ? entryOf(holder.name, holder.identity).label : handle;
    }).sort();
    if (handles.length > 0) print(handles.join("\n"));
    else note(printableLine(`No secrets in ${store}. To add one: ${setCommand("HANDLE", store)}`));
  },
});
