/** A scope that no sandbox may open would make every start fail, so it is caught while planning. */

import { resolve } from "node:path";
import { collect } from "../../../core/authority/grants/preflight.ts";
import type { Installed } from "../../../core/authority/servers/pins.ts";
import type { ToubaError } from "../../../core/errors/touba_error.ts";
import { findProgram } from "../../../platform/files/find_program.ts";
import { findSandbox } from "../../../platform/sandbox/find_sandbox.ts";
import { checkSandbox } from "../../../platform/sandbox/plan_sandbox.ts";
import { openSecrets } from "../../../platform/secrets/open_secrets.ts";
import { boundToServer } from "../survey_server.ts";
import { invalidEntry } from "./client_config.ts";
import type { SandboxDraft } from "./draft_sandbox.ts";
import { type GatewayFolder, MANIFEST_FILE } from "./gateway_folder.ts";
import type { Move } from "./plan_adoption.ts";
import { serverText } from "./server_text.ts";

const OR_ELSE = "let bubblewrap run on this machine, or pass --unconfined";
/** The npm packages with which a program obeys `HTTPS_PROXY`, though its Node does not. */
const PROXY_LIBRARY = /node_modules\/(axios|undici|[\w-]*proxy-agent|global-agent) /;

/** Throws if a move's server could not start beside the planned and existing ones, or would stop one from starting. */
export function checkScopes(move: Move, planned: Move[], folder: GatewayFolder): void {
  if (move.server in folder.servers) return;
  if (move.sandbox) checkBackEnd(move.sandbox);
  const faults = faultsWith([...planned, move], folder);
  const own = move.sandbox && faults.get(move.server);
  if (own) {
    const help = `give it a narrower folder, keep ${resolve(MANIFEST_FILE)} elsewhere, or pass --unconfined`;
    throw invalidEntry(`it cannot be confined: ${own.message}`, help);
  }
  faults.delete(move.server);
  const before = faults.size > 0 ? faultsWith(planned, folder) : faults;
  const other = faults.keys().find((server) => !before.has(server));
  if (other === undefined) return;
  const help = `move it elsewhere, or give ${other} a narrower folder`;
  throw invalidEntry(`its code or its .env lies in a folder that is open to the server ${other}`, help);
}

/** The servers that could not start, each with its error. None may write another's code, or read a file of secrets. */
function faultsWith(moves: Move[], folder: GatewayFolder): Map<string, ToubaError> {
  const written = folder.trialManifest(new Map(moves.map((move) => [move.server, serverText(move)])));
  const handles = [...Object.values(folder.servers), ...moves.map(({ translation }) => translation)]
    .flatMap(({ secrets = [] }) => secrets);
  const files = handles.map((handle) => folder.handles.sourceOf(handle))
    .flatMap((source) => source?.source === "dotenv" ? resolve(source.path) : []);
  const source = { secrets: { ...openSecrets(undefined), files } };
  const servers = [...written.value.servers];
  const manifest = servers.reduce(
    (bound, [name]) => collect([], () => boundToServer(bound, name, source).manifest) ?? bound,
    written,
  );
  return new Map(servers.flatMap(([name, { sandbox }]) => {
    const faults: ToubaError[] = [];
    const mayFail = name === moves.at(-1)?.server || sandbox?.read_paths || sandbox?.write_paths || sandbox?.code_paths;
    if (mayFail) collect(faults, () => checkSandbox(boundToServer(manifest, name, source)));
    return faults.map((fault) => [name, fault] as const);
  }));
}

/** Refuses the servers that would start under Landlock, but then fail at their work. */
function checkBackEnd({ files, known, hasDatabase }: SandboxDraft): void {
  if (!isLandlock()) return;
  if (files.length > 0) {
    const help = `move the file to a folder of its own, ${OR_ELSE}`;
    throw invalidEntry(`under Landlock it could not keep a journal beside ${files[0]}`, help);
  }
  if (hasDatabase) throw invalidEntry("under Landlock it could not reach its database, except by a proxy", OR_ELSE);
  if (known.browsers) throw invalidEntry("under Landlock its browser could not sign in to Touba's proxy", OR_ELSE);
}

/** Throws if an npm package has a key or a host, and under Landlock could reach nothing. */
export function checkObeysProxy({ sandbox, translation }: Move, { lock }: Installed): void {
  const needsNetwork = sandbox!.hosts.length + translation.secrets.length > 0;
  if (!needsNetwork || !isLandlock() || lock.some((line) => PROXY_LIBRARY.test(line))) return;
  const node = findProgram("node", translation.settingsNow.PATH ?? translation.handler.variables!.PATH);
  if (node === undefined) return;
  const { stdout } = new Deno.Command(node, { args: ["--version"], stdin: "null" }).outputSync();
  const [major = 0, minor = 0] = new TextDecoder().decode(stdout).match(/\d+/g)?.map(Number) ?? [];
  if (major >= 24 || (major === 22 && minor >= 21)) return;
  const reason = `under Landlock it would have no network, since fetch in Node ${major}.${minor} ignores proxies`;
  throw invalidEntry(reason, `use Node 22.21 or 24, ${OR_ELSE}`);
}

function isLandlock(): boolean {
  const found = findSandbox();
  return "backEnd" in found && found.backEnd.name === "Landlock";
}
