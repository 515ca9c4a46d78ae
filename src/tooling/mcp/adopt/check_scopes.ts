/** A scope that no sandbox may open would make every start fail, so it is caught while planning. */

import { resolve } from "node:path";
import { collect } from "../../../core/authority/grants/preflight.ts";
import type { ToubaError } from "../../../core/errors/touba_error.ts";
import { checkSandbox } from "../../../platform/sandbox/plan_sandbox.ts";
import { openSecrets } from "../../../platform/secrets/open_secrets.ts";
import { boundToServer } from "../survey_server.ts";
import { invalidEntry } from "./client_config.ts";
import { type GatewayFolder, MANIFEST_FILE } from "./gateway_folder.ts";
import type { Move } from "./plan_adoption.ts";
import { serverText } from "./server_text.ts";

/** Throws if a move's server could not start beside the planned and existing ones, or would stop one from starting. */
export function checkScopes(move: Move, planned: Move[], folder: GatewayFolder): void {
  if (move.server in folder.servers) return;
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
