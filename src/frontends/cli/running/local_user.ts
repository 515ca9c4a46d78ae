import type { Actor } from "../../../core/runtime/audit_events.ts";

/** The name of whoever is at this machine. */
export function localUser(): string {
  return Deno.env.get("USER") || Deno.env.get("USERNAME") || "operator";
}

/** Who gave a command, for the audit. It is not a signer: a policy counts only a name that was given with `--as`. */
export function commandActor(as: string | undefined): Actor {
  return { by: as ?? localUser(), via: "cli" };
}
