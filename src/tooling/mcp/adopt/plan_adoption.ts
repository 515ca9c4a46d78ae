import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import type { ToubaError } from "../../../core/errors/touba_error.ts";
import { isSame } from "../../../core/json/is_same.ts";
import { type ClientConfig, type ClientEntry, goesThroughTouba } from "./client_config.ts";
import type { GatewayFolder } from "./gateway_folder.ts";
import type { FirstPolicy } from "./server_text.ts";
import { translateEntry, type Translation } from "./translate_entry.ts";

/** An entry that is to go through Touba. */
export interface Move {
  entry: ClientEntry;
  /** Its name under the manifest's `servers`. */
  server: string;
  translation: Translation;
  /** Known once the server has listed its tools. */
  policy?: FirstPolicy;
  /** Why it stays as it is after all. */
  error?: ToubaError;
}

export interface Plan {
  moves: Move[];
  skipped: { entry: ClientEntry; reason: string; error?: ToubaError }[];
}

/** Decides what becomes of each entry. It starts nothing and writes nothing. */
export function planAdoption(config: ClientConfig, folder: GatewayFolder): Plan {
  const plan: Plan = { moves: [], skipped: [] };
  const taken = new Map(Object.entries(folder.servers));
  for (const entry of config.entries) {
    if (goesThroughTouba(entry)) plan.skipped.push({ entry, reason: "it goes through Touba already" });
    else if (entry.fields.disabled === true || entry.fields.enabled === false) {
      plan.skipped.push({
        entry,
        reason: "it is switched off, so it is not started; any key of its stays in the file",
      });
    } else {
      try {
        const translation = translateEntry(config, entry, folder.handles);
        const server = freeName(entry.name, translation, taken);
        // The manifest was valid without this entry, so a fault is the entry's.
        folder.trialManifest(server, translation, config.file);
        taken.set(server, translation);
        plan.moves.push({ entry, server, translation });
      } catch (thrown) {
        const error = asToubaError(thrown);
        plan.skipped.push({ entry, reason: error.message, error });
      }
    }
  }
  return plan;
}

/** The same server in two clients, or adopted twice, is one server with one policy. */
function freeName(
  wanted: string,
  { handler, secrets }: Translation,
  taken: Map<string, GatewayFolder["servers"][string]>,
): string {
  const stem = wanted.replace(/[^\w.-]+/g, "-").replace(/^\W+/, "") || "server";
  // Which variables are passed on depends on the shell in which the command is typed.
  const launchOf = (written: unknown): unknown => ({ ...written as object, env: [] });
  for (let number = 1;; number++) {
    const name = number === 1 ? stem : `${stem}-${number}`;
    const other = taken.get(name);
    if (!other || (isSame(launchOf(other.handler), launchOf(handler)) && isSame(other.secrets ?? [], secrets))) {
      return name;
    }
  }
}
