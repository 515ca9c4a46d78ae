import { printableLine } from "../../../core/errors/printable.ts";
import { openSecrets } from "../../../platform/secrets/open_secrets.ts";
import { ownKeyMissing, unseal } from "../../../platform/secrets/own_keys.ts";
import { storedValue } from "../../../platform/secrets/resolve_handle.ts";
import { DEFAULT_STORE_PATH, readStore, setCommand } from "../../../platform/secrets/store.ts";
import { warnIfShort } from "../../../platform/secrets/store_warnings.ts";
import { defineCommand, usageError } from "../command.ts";
import { print, report } from "../terminal.ts";
import { checkHandle, entryOf, IDENTITY_FLAG, STORE_FLAG } from "./secret_arguments.ts";

export default defineCommand({
  operands: ["HANDLE"],
  flags: {
    secrets: { value: "FILE", help: "Check the source, status and expiry that this profile gives the handle" },
    store: STORE_FLAG,
    identity: IDENTITY_FLAG,
  },
  example: "touba secret check OPENAI_API_KEY --secrets touba.secrets.prod.json",
  run([handle], { secrets, store, identity }): void {
    checkHandle(handle);
    if (secrets !== undefined && store !== undefined) {
      throw usageError("--secrets and --store do not go together", "drop --store: a profile names its own store");
    }
    const file = secrets ?? store ?? DEFAULT_STORE_PATH;
    const value = secrets === undefined
      ? valueInStore(file, handle, identity)
      : openSecrets(file).current().resolve(handle, Date.now(), identity);
    print(`${entryOf(handle, identity).label} is usable, from ${printableLine(file)}`);
    report(warnIfShort(handle, value));
  },
});

function valueInStore(file: string, name: string, identity: string | undefined): string {
  const store = readStore(file);
  if (identity === undefined) return storedValue(file, store, name);
  const sealed = store?.get(entryOf(name, identity).entry);
  if (sealed === undefined) throw ownKeyMissing(`key for ${name}`, identity, undefined, setCommand(name, file));
  return unseal({ name, identity }, sealed);
}
