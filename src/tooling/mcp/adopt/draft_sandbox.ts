/** Works out a server's scopes, hosts and brokered keys from the arguments and variables of its entry. */

import { basename, delimiter, dirname, isAbsolute, resolve } from "node:path";
import { formatEndpoint, parseHostEntry } from "../../../core/authority/grants/host_list.ts";
import { PRIVATE_HOME } from "../../../core/authority/manifest/placeholders.ts";
import { homeFolder } from "../../../platform/files/home_folder.ts";
import { exists, infoOf, isWithin, realPath } from "../../../platform/files/paths.ts";
import { packageCommandOf } from "../../../platform/packages/package_command.ts";
import { fillHandles } from "../../../platform/sandbox/fill_handles.ts";
import { findSandbox } from "../../../platform/sandbox/find_sandbox.ts";
import type { Handles } from "./handles.ts";
import { KNOWN_SERVERS, type KnownServer, type Service, serviceOf } from "./known_services.ts";
import { localCodeOf } from "./local_code.ts";
import { flagIn, fromManifest, inFolder, type Translation, withHome } from "./translate_entry.ts";

/** Paths are as the manifest writes them. What can be written can be read too. */
export interface SandboxDraft {
  code: string[];
  read: string[];
  write: string[];
  hosts: string[];
  isGitWritable: boolean;
  brokered: Map<string, Omit<Service, "prefix">>;
  /** Files among `write` that must exist before the server starts, since a missing scope is made as a folder. */
  files: string[];
  known: KnownServer;
  needsRoots?: boolean;
}

/** A value that the server is given, with the flag or variable that names it. */
type Setting = [name: string, value: string];

const NAMES_CODE = /(executable|binary|browsers?|python|node|class|library)[-_]?path$|^(java_home|virtual_env)$|_bin$/i;
const NAMES_INPUT = /config|cert|credential|key|read[-_]?only|schema|spec|template|(^|[-_])(ca|env)([-_]|$)/i;
const NAMES_DATA = /(^|[-_])(db|database|sqlite|memory|log|out|output|cache|state|storage|data)([-_]|$)/i;
const NAMES_PLACE = /(dir|directory|folder|path|root|repo|repository|vault|workspace|project)s?$/i;
const SUBCOMMAND = /^(run|exec|start|serve|server|mcp|stdio|tool|dlx)$/;
const DATA_FILE = /\.(db|sqlite3?|duckdb|jsonl|log)$/i;
const ADDRESS = /\b(?<scheme>[a-z][a-z\d+]*):\/\/(?:[^\s/]*@)?(?<host>[\w.-]+|\[[\da-f:]+\])(?::(?<port>\d+))?/gi;
const USUAL_PORTS: Record<string, number> = {
  ...{ http: 80, ws: 80, https: 443, wss: 443 },
  ...{ postgres: 5432, postgresql: 5432, mysql: 3306, redis: 6379, rediss: 6379, mongodb: 27017 },
  ...{ bolt: 7687, neo4j: 7687 },
};

/** This also rewrites in `handler` whatever would mean something else inside the sandbox, such as `~`. */
export function draftSandbox({ handler, secrets, settingsNow }: Translation, handles: Handles): SandboxDraft {
  const withRealHome = (text: string): string => text.replace(/(?<=^|^--?[\w-]+=)~(?=\/|$)/, homeFolder);
  const args = handler.args = handler.args!.map(withRealHome);
  const variables = handler.variables!;
  for (const name in variables) variables[name] = withRealHome(variables[name]!);

  const keys = Object.fromEntries(secrets.map((handle) => [handle, handles.valueOf(handle) ?? ""]));
  const launched = packageCommandOf(handler.command!, args);
  const own = launched?.args ?? args;
  const local = localCodeOf(handler);
  const settings = [
    ...own.map((argument, index): Setting => {
      const [, flag, value] = /^--?([\w-]+)=(.*)/s.exec(argument) ?? [];
      return flag === undefined ? [flagIn(own[index - 1]), argument] : [flag, value!];
    }),
    ...Object.entries({ ...settingsNow, ...variables }),
  ];
  const filled = [...settings, ...Object.entries(keys)].map(([name, text]): Setting => [name, fillHandles(text, keys)]);
  const hosts = hostsIn(filled);
  const names = launched ? [launched.name] : [handler.command!, ...args].map((each) => basename(each));
  const popular = names.map((name) => KNOWN_SERVERS.get(name.replaceAll("_", "-"))).find(Boolean);
  const known: KnownServer = {
    ...popular,
    variables: { ...local.variables, ...popular && variablesOf(popular, Object.fromEntries(settings)) },
  };
  const draft: SandboxDraft = {
    code: [...known.browsers ?? [], ...local.libraries].map(withHome).filter((path) =>
      exists(path) && !isSystemFolder(path)
    ),
    read: [],
    write: [],
    hosts: [...hosts],
    isGitWritable: known.commits === true,
    brokered: new Map(),
    files: [],
    known,
  };

  const { folder, script, root } = local;
  for (const [name, value] of settings) {
    const isOwnFolder = ["directory", "project"].includes(name) && [value, folder].includes(root);
    if (isOwnFolder && !isWithin(root!, Deno.cwd())) continue;
    const values = namesCode(name) ? value.split(delimiter) : exists(value) ? [value] : value.split(",");
    for (const each of values) addPath(draft, [name, each.replace(/^(file:\/\/|sqlite:\/\/\/)/, "")], folder);
  }
  // The sandbox makes a server's script readable without being told.
  draft.read = draft.read.filter((path) => path !== script);
  // Code paths cannot be written, so a root that holds the project or the server's data is only a read path.
  const holdsWork = root && [Deno.cwd(), ...draft.write].some((path) => isWithin(root, path));
  if (root) (holdsWork ? draft.read : draft.code).push(root);
  // Passing HOME gives the server an empty folder at that path, in which a database can keep its journal.
  const hasDatabaseAtHome = draft.files.some((file) => dirname(file) === homeFolder());
  // An AWS profile that the entry names is of no use without the files that define it.
  const usesProfile = settings.some(([name]) => name === "AWS_PROFILE") && exists(withHome("~/.aws"));
  if (usesProfile) draft.read.push(withHome("~/.aws"));
  if (hasDatabaseAtHome || usesProfile) handler.env!.push("HOME");
  if (known.asksForRoots) draft.needsRoots = own.length === 0;
  if (known.worksInProject && draft.write.length === 0 && draft.needsRoots !== false) {
    draft.write.push(inFolder(folder, "."));
  }
  for (const [name, value] of Object.entries(known.variables ?? {})) variables[name] ??= value;
  if (known.data && !(known.data.variable in variables)) {
    variables[known.data.variable] = `${PRIVATE_HOME}/${basename(known.data.file)}`;
  }
  for (const list of ["code", "read", "write"] as const) draft[list] = [...new Set(draft[list].map(fromManifest))];

  for (const [handle, key] of Object.entries(keys)) {
    const service = serviceOf(key);
    // An entry that names a host may use the key there, as with a company's own GitHub.
    if (service) {
      draft.brokered.set(handle, { hosts: [...new Set([...service.hosts, ...hosts])], header: service.header });
    }
  }
  draft.hosts = [...new Set([...hosts, ...[...draft.brokered.values()].flatMap((each) => each.hosts)])];
  return draft;
}

/** The variables that a known server needs on this machine, less those that its entry sets. */
function variablesOf(
  { variables, folders = {}, underLandlock }: KnownServer,
  given: Record<string, string>,
): Record<string, string> {
  const found = underLandlock && findSandbox();
  const isLandlock = found && "backEnd" in found && found.backEnd.name === "Landlock";
  const present = Object.entries(folders).map(([name, path]) => [name, withHome(path)] as const).filter(([, path]) =>
    exists(path)
  );
  const needed = { ...variables, ...Object.fromEntries(present), ...isLandlock && underLandlock };
  return Object.fromEntries(Object.entries(needed).filter(([name]) => !(name in given)));
}

function addPath(draft: SandboxDraft, [name, value]: Setting, folder: string | undefined): void {
  const isSpelt = isAbsolute(value) || /^\.\.?(\/|$)/.test(value);
  const isData = DATA_FILE.test(value) || (NAMES_DATA.test(name) && !NAMES_INPUT.test(name));
  // A bare word may match a file by accident, so it counts only if it is an operand or its flag names a place.
  const isOperand = name === "" && !SUBCOMMAND.test(value);
  const mayBePath = (isOperand || NAMES_PLACE.test(name) || /[./]/.test(value)) && /^[^-{\s:][^:]*$/.test(value);
  const isThere = mayBePath && (exists(resolve(folder ?? ".", value)) || DATA_FILE.test(value));
  if (!isSpelt && !isThere) return;
  const path = inFolder(folder, value);
  const info = infoOf(path);
  if (name === "HOME" || /^\/(dev|proc|sys)(\/|$)/.test(path)) return;
  if (namesCode(name)) {
    if (info && !isSystemFolder(path)) draft.code.push(info.isFile ? dirname(path) : path);
  } else if (info?.isDirectory) (NAMES_INPUT.test(name) ? draft.read : draft.write).push(path);
  else if (!isData) {
    if (info) draft.read.push(path);
  } else if (!info && !basename(path).includes(".")) draft.write.push(path);
  // A database keeps its journal beside it, so it gets its folder, unless that would open the home folder or /tmp.
  else if (![homeFolder(), "/tmp"].some((each) => isWithin(dirname(path), each))) draft.write.push(dirname(path));
  else {
    draft.write.push(path);
    draft.files.push(path);
  }
}

function namesCode(name: string): boolean {
  return name === "PATH" || NAMES_CODE.test(name);
}

/** Every sandbox can read these already. */
function isSystemFolder(path: string): boolean {
  return /^(\/usr(\/local)?)?\/(s?bin|lib\w*|share)(\/|$)/.test(realPath(path));
}

function hostsIn(settings: Setting[]): string[] {
  const hosts = settings.flatMap(([name, value]) => {
    if (/proxy$|blocked|denied|exclude/i.test(name)) return [];
    const addresses = [...value.matchAll(ADDRESS)].filter(({ groups }) => !/^(file|sqlite)$/.test(groups!.scheme!));
    if (addresses.length > 0) {
      return addresses.flatMap(({ groups }) => {
        // SQLAlchemy names the driver after a plus.
        const { scheme = "", host, port = USUAL_PORTS[scheme.toLowerCase().split("+")[0]!] } = groups!;
        return endpointsOf(host!, port);
      });
    }
    const stem = /^(.*)host(name)?$/i.exec(name)?.[1];
    if (stem === undefined) return [];
    const port = settings.find(([other]) => other.toLowerCase() === `${stem.toLowerCase()}port`)?.[1];
    return endpointsOf(value, port);
  });
  return [...new Set(hosts.flatMap((host) => parseHostEntry(host) ?? []).map(formatEndpoint))];
}

/** A loopback host with no port is dropped, because it would open every service on this machine. */
function endpointsOf(host: string, port: string | number | undefined): string[] {
  if (port !== undefined) return [`${host}:${port}`];
  return /^(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1?\])$/i.test(host) ? [] : [host];
}
