import { readdirSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { listsEndpoint, parseHostEntry } from "../../../core/authority/grants/host_list.ts";
import type { NetworkRefusal } from "../../../core/authority/grants/network_refusal.ts";
import type { Manifest } from "../../../core/authority/manifest/manifest.ts";
import { PRIVATE_HOME } from "../../../core/authority/manifest/placeholders.ts";
import type { Installed, ServerPins } from "../../../core/authority/servers/pins.ts";
import { SERVER_TIMEOUT_MS } from "../../../core/authority/servers/server_binding.ts";
import { isAddress } from "../../../platform/egress/addresses.ts";
import { homeFolder } from "../../../platform/files/home_folder.ts";
import { exists, infoOf } from "../../../platform/files/paths.ts";
import { packageToInstall, resolvePackage } from "../../../platform/packages/install_package.ts";
import { packageCommandOf } from "../../../platform/packages/package_command.ts";
import { registryHosts } from "../../../platform/packages/registries.ts";
import { lastingHome } from "../../../platform/sandbox/homes.ts";
import { openSecrets, type ProfileSecrets } from "../../../platform/secrets/open_secrets.ts";
import { listServer } from "../pin/pin_servers.ts";
import { boundToServer } from "../survey_server.ts";
import type { GatewayFolder } from "./gateway_folder.ts";
import type { Handles } from "./handles.ts";
import type { Move } from "./plan_adoption.ts";
import { serverText } from "./server_text.ts";

/** A server that fails to start may need a host, and once that is allowed, another. */
const MAX_STARTS = 3;
const MAX_LEARNED_HOSTS = 8;

/** Installs a move's server if it is a package, and lists what it offers. The version and hosts are added to `move`. */
export async function pinMove(folder: GatewayFolder, move: Move, signal: AbortSignal): Promise<ServerPins> {
  const { server, translation, sandbox } = move;
  const { handler } = translation;
  // The trial uses the normal server timeout, because the entry's own may be days.
  const trial = (): Manifest =>
    folder.trialManifest(
      new Map([[server, serverText({ sandbox, translation: { ...translation, timeoutMs: SERVER_TIMEOUT_MS } })]]),
    );
  using _settings = withVariables(translation.settingsNow);
  const secrets = secretsOf(folder.handles, translation.secrets);
  if (!sandbox || server in folder.servers) return await listServer(trial(), server, { secrets }, signal);

  for (const file of sandbox.files) Deno.writeTextFileSync(file, "", { append: true });
  const bound = boundToServer(trial(), server, { secrets });
  const wanted = packageToInstall(bound);
  let installed: Installed | undefined;
  if (wanted) {
    installed = await resolvePackage(bound, wanted.spec, signal);
    handler.args![wanted.specIndex] = installed.package;
    await carryOverData(trial(), move, wanted.name);
  } else if (!packageCommandOf(handler.command!, handler.args!)) sandbox.hosts.push(...await registryHosts(bound));

  for (let start = 1;; start++) {
    const learnedBefore = move.learnedHosts.length;
    const onRefusedHost = (refusal: NetworkRefusal): void => learnHost(move, refusal);
    const [listing] = await Promise.allSettled([
      listServer(trial(), server, { secrets, installed, onRefusedHost }, signal),
    ]);
    // What a server lists may depend on what it fetched, so it is asked again once it can reach its hosts.
    if (move.learnedHosts.length > learnedBefore && start < MAX_STARTS && !signal.aborted) continue;
    if (listing.status === "rejected") throw listing.reason;
    return listing.value;
  }
}

/** Only public names are learned, so that a server cannot gain access to the local network just by trying it. */
function learnHost({ sandbox, learnedHosts }: Move, { host = "", reason }: NetworkRefusal): void {
  const endpoint = parseHostEntry(host);
  if (reason !== "not_listed" || !endpoint || learnedHosts.length === MAX_LEARNED_HOSTS) return;
  const isLocal = isAddress(endpoint.host) || /^[^.]+$|\.(localhost|local|internal)$/.test(endpoint.host);
  if (isLocal || listsEndpoint(sandbox!.hosts, endpoint)) return;
  sandbox!.hosts.push(host);
  learnedHosts.push(host);
}

/** Copies the data that a server kept in npx's cache to its private home, so that nothing is lost. */
async function carryOverData(manifest: Manifest, { server, sandbox, translation }: Move, name: string): Promise<void> {
  const { data } = sandbox!.known;
  if (!data || !translation.handler.variables![data.variable]!.startsWith(PRIVATE_HOME)) return;
  const cache = resolve(Deno.env.get("npm_config_cache") ?? join(homeFolder(), ".npm"), "_npx");
  const [newest] = (exists(cache) ? readdirSync(cache) : [])
    .map((each) => join(cache, each, "node_modules", name, data.file)).filter(exists)
    .sort((a, b) => Number(infoOf(b)!.mtime) - Number(infoOf(a)!.mtime));
  const home = newest && await lastingHome(manifest, server, "");
  if (home && !exists(join(home, basename(data.file)))) Deno.copyFileSync(newest, join(home, basename(data.file)));
}

/** A key that only the client has is replaced with a dummy value, with which most servers still list their tools. */
function secretsOf(handles: Handles, used: string[]): ProfileSecrets {
  const values = new Map(used.map((handle) => [handle, handles.valueOf(handle) ?? `stand-in-${crypto.randomUUID()}`]));
  const secrets = openSecrets(undefined);
  for (const [handle, value] of values) if (handles.isWatched(handle)) secrets.watch(handle, value);
  const current: ProfileSecrets["current"] = () => {
    const { guard, resolve } = secrets.current();
    return { guard, resolve: (handle, now) => values.get(handle) ?? resolve(handle, now) };
  };
  return { ...secrets, current };
}

function withVariables(variables: Record<string, string>): Disposable {
  const before = Object.keys(variables).map((name) => [name, Deno.env.get(name)] as const);
  for (const [name, value] of Object.entries(variables)) if (value !== "") Deno.env.set(name, value);
  return {
    [Symbol.dispose](): void {
      for (const [name, value] of before) value === undefined ? Deno.env.delete(name) : Deno.env.set(name, value);
    },
  };
}
