/** Where `npx` and `uvx` would fetch a server from, by the settings of this user and of the server's own variables. */

import { dirname, join } from "node:path";
import { formatEndpoint } from "../../core/authority/grants/host_list.ts";
import { isPublic } from "../egress/addresses.ts";
import { addressesOf, machineNetwork } from "../egress/dialer.ts";
import { exists, realPath } from "../files/paths.ts";
import { workingFolder } from "../sandbox/handler_entry.ts";
import type { Bound } from "../sandbox/plan_sandbox.ts";
import { programOf } from "../sandbox/start_error.ts";
import { packageCommandOf, runnerOf } from "./package_command.ts";

/** Install scripts fetch built code and Node's headers from these. */
const NPM_DOWNLOADS = ["github.com", "*.githubusercontent.com", "nodejs.org"];

/** The `npm` or `uv` that belongs to a server's `npx` or `uvx`. */
export function installerOf({ manifest, binding }: Bound): string {
  const runner = programOf(manifest, binding)!;
  const name = runnerOf(runner) === "npx" ? "npm" : "uv";
  return [runner, realPath(runner)].map((each) => join(dirname(each), name)).find(exists) ?? name;
}

/** Asks the installer about its own settings. That runs no code of any package. */
export async function askInstaller(bound: Bound, args: string[]): Promise<string | undefined> {
  const { manifest, binding } = bound;
  // Only the registry is passed on. Other variables could make the installer load code, and it runs outside the
  // sandbox.
  const env = Object.fromEntries(
    [...binding.handler.variables].filter(([name]) => /^npm_config_registry$/i.test(name)),
  );
  const cwd = runnerOf(binding.handler.command) === "npx" ? workingFolder(manifest, binding) : "/";
  const { success, stdout } = await new Deno.Command(installerOf(bound), { args, cwd, env, stdin: "null" }).output();
  return success ? new TextDecoder().decode(stdout).trim() : undefined;
}

export async function registryOf(bound: Bound): Promise<URL> {
  const { command, args, variables } = bound.binding.handler;
  if (runnerOf(command) === "uvx") {
    const named = ["UV_DEFAULT_INDEX", "UV_INDEX_URL"].map((name) => variables.get(name) ?? Deno.env.get(name));
    return URL.parse(named.find(Boolean) ?? "") ?? new URL("https://pypi.org/simple");
  }
  const scope = /^@[^/]+/.exec(packageCommandOf(command, args)?.name ?? "")?.[0];
  for (const key of [...scope ? [`${scope}:registry`] : [], "registry"]) {
    const url = URL.parse(await askInstaller(bound, ["config", "get", key]) ?? "");
    if (url) return url;
  }
  return new URL("https://registry.npmjs.org/");
}

/** The hosts that an install needs. A company's registry may have a private address, which must be listed too. */
export async function hostsFor({ binding }: Bound, registry: URL): Promise<string[]> {
  const port = Number(registry.port || (registry.protocol === "http:" ? 80 : 443));
  const addresses = await addressesOf(machineNetwork(), registry.hostname).catch(() => []);
  return [
    ...[registry.hostname, ...addresses.filter((each) => !isPublic(each))].map((host) =>
      formatEndpoint({ host, port })
    ),
    ...runnerOf(binding.handler.command) === "npx" ? NPM_DOWNLOADS : ["files.pythonhosted.org"],
  ];
}

/** The registry's hosts, for an `npx` or `uvx` that has to fetch its package itself. Other commands need none. */
export async function registryHosts(bound: Bound): Promise<string[]> {
  if (runnerOf(bound.binding.handler.command) === undefined) return [];
  return (await hostsFor(bound, await registryOf(bound))).filter((host) => !NPM_DOWNLOADS.includes(host));
}
