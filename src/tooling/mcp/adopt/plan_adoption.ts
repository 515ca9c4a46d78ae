import { resolve } from "node:path";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import type { ToubaError } from "../../../core/errors/touba_error.ts";
import { isSame } from "../../../core/json/is_same.ts";
import { packageCommandOf } from "../../../platform/packages/package_command.ts";
import { checkFence } from "../../../platform/sandbox/plan_fence.ts";
import { boundToServer } from "../survey_server.ts";
import { type ClientConfig, type ClientEntry, goesThroughTouba, invalidEntry, isSwitchedOff } from "./client_config.ts";
import { CLIENTS } from "./clients.ts";
import { draftSandbox } from "./draft_sandbox.ts";
import { type GatewayFolder, MANIFEST_FILE, type WrittenServer } from "./gateway_folder.ts";
import { type ServerDraft, serverText } from "./server_text.ts";
import { isAmbient } from "./shell_variables.ts";
import { type Handler, translateEntry, type Translation } from "./translate_entry.ts";
import { serversInUse } from "./undo.ts";

/** An entry that is to go through Touba. */
export interface Move extends ServerDraft {
  config: ClientConfig;
  entry: ClientEntry;
  /** Its name under the manifest's `servers`. */
  server: string;
  /** The hosts that it tried to reach while it was pinned. */
  learnedHosts: string[];
  /** Why it stays as it is after all. */
  error?: ToubaError;
}

export interface Plan {
  configs: ClientConfig[];
  moves: Move[];
  skipped: { config: ClientConfig; entry: ClientEntry; reason: string; error?: ToubaError }[];
}

/** Decides what becomes of each entry. It starts nothing and writes nothing. */
export function planAdoption(configs: ClientConfig[], folder: GatewayFolder, isUnconfined: boolean): Plan {
  const plan: Plan = { configs, moves: [], skipped: [] };
  for (const config of configs) {
    for (const entry of config.entries) {
      const skip = (reason: string, error?: ToubaError): unknown => plan.skipped.push({ config, entry, reason, error });
      try {
        if (goesThroughTouba(entry.fields)) skip("it goes through Touba already");
        else if (isSwitchedOff(config, entry)) {
          skip("it is switched off, so it is not started; any key of its stays in the file");
        } else {
          const translation = translateEntry(config, entry, folder.handles, isUnconfined);
          const sandbox = translation.confinement === "sandbox" ? draftSandbox(translation, folder.handles) : undefined;
          const server = nameFor(entry.name, translation, folder, plan.moves);
          const move = { config, entry, server, translation, sandbox, learnedHosts: [] };
          // The manifest was valid without this entry, so a fault is the entry's.
          folder.trialManifest(server, serverText(move), config.file);
          fitScopes(move, folder);
          plan.moves.push(move);
        }
      } catch (thrown) {
        const error = asToubaError(thrown);
        skip(error.message, error);
      }
    }
  }
  return plan;
}

/** A folder that no sandbox may open would make every start fail, and the server may as well be told so now. */
function fitScopes(move: Move, folder: GatewayFolder): void {
  if (!move.sandbox || move.server in folder.servers) return;
  try {
    checkFence(boundToServer(folder.trialManifest(move.server, serverText(move)), move.server, {}));
  } catch (thrown) {
    const help = `give it a narrower folder, keep ${resolve(MANIFEST_FILE)} elsewhere, or pass --unconfined`;
    throw invalidEntry(`it cannot be confined: ${asToubaError(thrown).message}`, help);
  }
}

/** The very same server in two clients, or adopted again after an undo, is one server with one policy. */
function nameFor(wanted: string, translation: Translation, folder: GatewayFolder, moves: Move[]): string {
  const stem = wanted.replace(/[^\w.-]+/g, "-").replace(/^\W+/, "") || "server";
  for (let number = 1;; number++) {
    const name = number === 1 ? stem : `${stem}-${number}`;
    const written = Object.hasOwn(folder.servers, name) ? folder.servers[name] : undefined;
    const planned = moves.find(({ server }) => server === name)?.translation;
    const isOther = written
      ? !standsFor(written, translation, serversInUse().includes(name))
      : planned && !isSame(essenceOf(planned), essenceOf(translation));
    if (!isOther) return name;
  }
}

function essenceOf({ clientFields: _own, clientTimeoutMs: _wait, fixed: _fixed, ...rest }: Translation): unknown {
  return JSON.parse(JSON.stringify(rest));
}

/**
 * Whether a server of the manifest is the one that an entry starts. While another entry uses it, its limit and its hidden
 * tools may be that entry's. Otherwise they are what its reviewer chose, and they stay.
 */
function standsFor(written: WrittenServer, translation: Translation, isInUse: boolean): boolean {
  const { handler, secrets, confinement, timeoutMs, enabledTools, disabledTools = [], settingsNow } = translation;
  const { tools = {}, sandbox } = written;
  const hidden = Object.keys(tools).filter((name) => tools[name] === false);
  const hasSameTools = enabledTools
    ? isSame(Object.keys(tools).sort(), enabledTools.filter((name) => !disabledTools.includes(name)).sort())
    : "*" in tools && isSame(hidden.sort(), disabledTools.toSorted());
  const isFiltered = enabledTools !== undefined || disabledTools.length > 0;
  // Which other variables are passed on depends on the shell in which the command is typed.
  const isOwn = (name: string): boolean => name in settingsNow || !isAmbient(name, CLIENTS);
  const launchOf = (
    { command = "", args = [], cwd, env = [], variables = {}, url, headers = {} }: Handler,
  ): unknown => {
    const launched = packageCommandOf(command, args);
    const words = launched && !packageCommandOf(command, handler.args ?? [])?.version
      ? args.with(launched.specIndex, launched.name)
      : args;
    return [command, words, cwd ?? ".", env.filter(isOwn).sort(), variables, url ?? "", headers];
  };
  return isSame(launchOf(written.handler), launchOf(handler)) && isSame(written.secrets ?? [], secrets) &&
    (sandbox?.required === false) === ["none", "container"].includes(confinement) &&
    (hasSameTools || (!isInUse && !isFiltered)) && (!isInUse || written.timeout_ms === timeoutMs);
}
