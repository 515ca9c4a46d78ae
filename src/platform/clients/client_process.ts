/** Starts one of the manifest's `clients`, with the programs on the user's PATH and a link to the Touba outside. */

import { basename, isAbsolute, join } from "node:path";
import type { Tool } from "../../core/air/model.ts";
import { needsOf } from "../../core/authority/grants/permissions.ts";
import { clientBinding } from "../../core/authority/manifest/clients.ts";
import { nearest } from "../../core/errors/nearest.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { exists, isWithin, lineage, realPath } from "../files/paths.ts";
import { BoundProcess, type SpawnOptions } from "../handlers/bound_process.ts";
import { manifestFolder } from "../sandbox/handler_entry.ts";
import { helperCommand } from "../sandbox/helper_command.ts";
import { lastingHome } from "../sandbox/homes.ts";
import { ownCommand, ownPaths, restoreOwnFiles } from "../sandbox/own_files.ts";
import { type Bound, type LaunchContext, planSandbox, refusal } from "../sandbox/plan_sandbox.ts";
import { installationOf } from "../sandbox/runtime_paths.ts";
import { programOf } from "../sandbox/start_error.ts";
import { type Link, pathEntries } from "../sandbox/supervisor/gateway/link.ts";
import { fillHome, type Scrub } from "./client_home.ts";

/** What a terminal program needs to know. None of these holds a secret or leads to a socket. */
const AMBIENT = /^(TERM(_PROGRAM(_VERSION)?)?|COLORTERM|NO_COLOR|LANG(UAGE)?|LC_(ALL|CTYPE)|TZ|USER|LOGNAME|SHELL|CI)$/;
/**
 * Only folders with these names are made readable. Another on PATH, such as the home itself, may hold private files.
 */
const PROGRAM_FOLDER = /^\.?s?bin$|^shims$/;

export interface ClientOptions
  extends Pick<NonNullable<SpawnOptions["client"]>, "args" | "reserved" | "listen" | "onReached" | "isBarred"> {
  link: Link;
  scrub: Scrub;
}

/** Throws if the manifest has no such client, or if this machine cannot enforce the client's sandbox. */
export function boundToClient(site: LaunchContext, name: string): Bound {
  const { clients } = site.manifest.value;
  const client = clients.get(name);
  if (!client) {
    const near = nearest(name, clients.keys());
    const others = clients.size > 0
      ? `it has ${[...clients.keys()].join(", ")}`
      : 'add one under "clients", or let touba mcp adopt write it';
    throw new ToubaError("EntryNotFound", `${site.manifest.file} has no client of that name`, {
      help: near ? `did you mean ${near}?` : others,
    });
  }
  const binding = clientBinding(name, client);
  // A process is launched for what its tool needs, and a client needs all that it is granted.
  const bound = { ...site, binding, tool: { ...needsOf(binding), ref: `client:${name}` } as Tool };
  if (client.secrets.length > 0 && !client.grants.includes("secret_read")) {
    throw refusal(
      bound,
      "InvalidToolBindingManifest",
      "has secrets, and is not granted secret_read",
      "add it to grants",
      "secrets",
    );
  }
  planSandbox(bound);
  return bound;
}

export async function startClient(bound: Bound, { link, scrub, ...options }: ClientOptions): Promise<BoundProcess> {
  const { manifest, binding } = bound;
  const homeFor = { name: `client ${binding.client}`, identity: "" };
  const home = await lastingHome(manifest, homeFor.name, homeFor.identity);
  if (home) fillHome(home, manifest.value.clients.get(binding.client!)!.home_files, scrub);
  await restoreOwnFiles();
  writeCommand(link);

  const view = bound.secrets.current();
  const secrets = Object.fromEntries(binding.secrets.map((handle) => [handle, view.resolve(handle, Date.now())]));
  const path = binding.handler.variables.get("PATH") ?? Deno.env.get("PATH") ?? "";
  const ambient = Object.entries(Deno.env.toObject()).filter(([name]) =>
    AMBIENT.test(name) && !binding.handler.variables.has(name)
  );
  const { scopes, protections } = planSandbox(bound);
  const isInScope = [...scopes.read_paths, ...scopes.write_paths].some((scope) =>
    isWithin(realPath(scope), Deno.cwd())
  );
  const readable = [...toolsOn(path), ...[programOf(manifest, binding)!, ...ownPaths()].flatMap(withPackages)];

  return await BoundProcess.start(bound, secrets, {
    homeFor,
    // A checkout of Touba is started with Deno, whose update check would raise a question about an unlisted host.
    variables: {
      ...Object.fromEntries(ambient),
      DENO_NO_UPDATE_CHECK: "1",
      PATH: [...pathEntries(link), path].join(":"),
    },
    client: {
      ...options,
      cwd: isInScope ? Deno.cwd() : manifestFolder(manifest),
      folder: link.folder,
      readable: readable.filter((each) =>
        exists(each) && (ownPaths().includes(each) || !protections.againstReading(each))
      ),
    },
  });
}

function toolsOn(path: string): string[] {
  const folders = path.split(":").filter((folder) => isAbsolute(folder) && PROGRAM_FOLDER.test(basename(folder)));
  return [...folders, ...folders.flatMap((folder) => installationOf(join(folder, "program")))];
}

/** A program from npm loads the packages that were installed with it. */
function withPackages(path: string): string[] {
  return [path, ...lineage(realPath(path)).filter((folder) => basename(folder) === "node_modules")];
}

/** Writes the `touba` that is first on the client's PATH. */
function writeCommand({ folder }: Link): void {
  const line = (words: string[]): string => words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
  const { command, args } = helperCommand("gateway/main.ts");
  const script = [
    "#!/bin/sh",
    `[ "$1 $2" = "mcp serve" ] || exec ${line(ownCommand())} "$@"`,
    "shift 2",
    `DENO_DIR=${line([folder])} DENO_NO_UPDATE_CHECK=1 exec ${line([command, ...args])} "$@"\n`,
  ];
  Deno.mkdirSync(join(folder, "bin"));
  Deno.writeTextFileSync(join(folder, "bin/touba"), script.join("\n"), { mode: 0o755 });
}
