import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import type { ToubaError } from "../../../core/errors/touba_error.ts";
import { isSame } from "../../../core/json/is_same.ts";
import { packageCommandOf } from "../../../platform/packages/package_command.ts";
import { checkScopes } from "./check_scopes.ts";
import {
  checkStandsAlone,
  type ClientConfig,
  type ClientEntry,
  goesThroughTouba,
  invalidEntry,
  isSwitchedOff,
} from "./client_config.ts";
import { draftSandbox } from "./draft_sandbox.ts";
import { type GatewayFolder, type WrittenServer } from "./gateway_folder.ts";
import type { Handles } from "./handles.ts";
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
  /** Why the entry was left as it is after all. */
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
          checkStandsAlone(config, entry);
          const translation = translateEntry(config, entry, folder.handles, isUnconfined);
          const sandbox = translation.confinement === "sandbox" ? draftSandbox(translation, folder.handles) : undefined;
          const server = nameFor(entry.name, translation, folder, plan.moves);
          const move = { config, entry, server, translation, sandbox, learnedHosts: [] };
          // The manifest was valid without this entry, so a fault is the entry's.
          folder.trialManifest(new Map([[server, serverText(move)]]), config.file);
          checkScopes(move, plan.moves, folder);
          checkVariablesAreFree(translation, folder);
          plan.moves.push(move);
        }
      } catch (thrown) {
        const error = asToubaError(thrown);
        skip(error.message, error);
      }
    }
  }
  for (const { translation } of plan.moves) passReservedAsHandles(translation, folder.handles);
  return plan;
}

/**
 * One entry may use a variable as a plain setting while another uses it as a key. Both then get it through a handle.
 */
function passReservedAsHandles({ handler, secrets }: Translation, handles: Handles): void {
  for (const name of handler.env?.filter((each) => handles.reserves(each)) ?? []) {
    const handle = handles.add([name], { source: "env", name, mayBeId: true, optional: true });
    handler.env = handler.env!.filter((each) => each !== name);
    secrets.push(handle);
    if (handle !== name) handler.variables![name] = `{${handle}}`;
  }
}

/** A new handle must not take a variable away from a server that the manifest has already. */
function checkVariablesAreFree({ secrets }: Translation, { handles, servers }: GatewayFolder): void {
  const names = secrets.flatMap((handle) => [handle, (handles.sourceOf(handle) as { name?: string }).name]);
  for (const [server, { handler }] of Object.entries(servers)) {
    const shared = handler.env?.find((name) => names.includes(name));
    if (shared === undefined) continue;
    const help = `give the variable another name in this entry, or take it out of that server's "env"`;
    throw invalidEntry(`it takes ${shared} as a key, and the server ${server} takes it as a setting`, help);
  }
}

/** Chooses the server's name. The same server in two clients, or adopted again after an undo, keeps a single name. */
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
 * Whether a server of the manifest is the one that an entry starts. If another entry uses it, its timeout and hidden
 * tools may have come from that entry, so they must match this one's too. Otherwise a reviewer chose them, and they
 * stay.
 */
function standsFor(written: WrittenServer, translation: Translation, isInUse: boolean): boolean {
  const { handler, secrets, confinement, timeoutMs, enabledTools, disabledTools = [] } = translation;
  const isSameProcess = isSame(launchOf(written.handler, translation), launchOf(handler, translation)) &&
    isSame(written.secrets ?? [], secrets) &&
    (written.sandbox?.required === false) === ["none", "container"].includes(confinement);
  if (!isSameProcess) return false;
  if (!isInUse && enabledTools === undefined && disabledTools.length === 0) return true;

  const { tools = {} } = written;
  const hasSameTools = enabledTools
    ? isSame(Object.keys(tools).sort(), enabledTools.filter((name) => !disabledTools.includes(name)).sort())
    : "*" in tools && isSame(Object.keys(tools).filter((name) => !tools[name]).sort(), disabledTools.toSorted());
  return hasSameTools && written.timeout_ms === timeoutMs &&
    (handler.env ?? []).every((name) => written.handler.env?.includes(name));
}

/** A handler without the parts that adoption itself chooses: a package's version, and the shell's variables. */
function launchOf(handler: Handler, { handler: wanted, settingsNow }: Translation): unknown {
  const { command = "", args = [], cwd = ".", env = [], variables = {}, url = "", headers = {} } = handler;
  const launched = packageCommandOf(command, args);
  const isAnyVersion = launched && packageCommandOf(command, wanted.args ?? [])?.version === undefined;
  const own = env.filter((name) => name in settingsNow || !isAmbient(name)).sort();
  return [
    command,
    isAnyVersion ? args.with(launched.specIndex, launched.name) : args,
    cwd,
    own,
    variables,
    url,
    headers,
  ];
}
