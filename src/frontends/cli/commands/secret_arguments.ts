import { SECRET_HANDLE } from "../../../core/air/refs.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { ownEntryName } from "../../../platform/secrets/own_keys.ts";
import { DEFAULT_STORE_PATH } from "../../../platform/secrets/store.ts";
import { usageError } from "../command.ts";

export const STORE_FLAG = { value: "FILE", help: `The store (default: ${DEFAULT_STORE_PATH})` } as const;

export const IDENTITY_FLAG = { value: "NAME", help: "Whose own key it is, for a handle that is per_identity" } as const;

/** The store's key for a handle, or for one identity's value of it, with the label that messages use. */
export function entryOf(handle: string, identity: string | undefined): { entry: string; label: string } {
  if (identity === undefined) return { entry: handle, label: handle };
  return { entry: ownEntryName({ name: handle, identity }), label: printableLine(`${handle} of ${identity}`) };
}

/** The error does not quote the operand, because something that is not a handle may well be a secret's value. */
export function checkHandle(handle: string): void {
  if (SECRET_HANDLE.test(handle)) return;
  throw usageError(
    "a handle is made of capitals, digits and _, and starts with a capital",
    "name the handle alone, such as OPENAI_API_KEY; a value never goes on the command line",
  );
}
