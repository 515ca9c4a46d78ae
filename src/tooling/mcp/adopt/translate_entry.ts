import { basename, isAbsolute, resolve } from "node:path";
import * as v from "valibot";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { documentOf } from "../../../core/json/jsonc.ts";
import { checkShape } from "../../../core/json/shape.ts";
import { isWithin } from "../../../platform/files/paths.ts";
import { portablePath } from "../../../platform/files/relative_paths.ts";
import { readDotenv } from "../../../platform/secrets/dotenv.ts";
import type { ClientConfig, ClientEntry, Fields } from "./client_config.ts";
import { findCredentials, namesCredential } from "./find_credentials.ts";
import type { Handles } from "./handles.ts";
import { ValueTranslator } from "./value_translator.ts";

/** A client's entry, split between the manifest and what remains for the client. */
export interface Translation {
  handler: { kind: "mcp"; command?: string; args?: string[]; url?: string } & Fields;
  secrets: string[];
  /** The entry's other fields, and the variables that the client gives to Touba. */
  clientFields: Fields;
  /** What the client will give for the variables that are no credentials. */
  settingsNow: Record<string, string>;
  enabledTools?: string[];
  disabledTools: string[];
  timeoutMs?: number;
}

const text = v.pipe(v.union([v.string(), v.number(), v.boolean()], "a string"), v.transform(String));
const texts = v.optional(v.array(text), []);
const table = v.optional(v.record(v.string(), v.nullable(text)), {});

/** The fields that say how a server is reached, in any of the clients. They all move to the manifest. */
const LAUNCH = {
  command: v.optional(v.string()),
  args: texts,
  cwd: v.optional(v.string()),
  env: table,
  env_vars: texts,
  envFile: v.optional(v.string()),
  url: v.optional(v.string()),
  headers: table,
  http_headers: table,
  env_http_headers: table,
  bearer_token: v.optional(v.string()),
  bearer_token_env_var: v.optional(v.string()),
};
const entrySchema = v.object({
  ...LAUNCH,
  enabled_tools: v.optional(v.array(v.string())),
  disabled_tools: texts,
  tool_timeout_sec: v.optional(v.number()),
});
type Entry = v.InferOutput<typeof entrySchema>;

/** The variables that an adopted server keeps. */
const INHERITED = [
  // The official SDKs give these to every server.
  /^(HOME|LOGNAME|SHELL|TERM|USER)$/i,
  /^((LOCAL)?APPDATA|HOME(DRIVE|PATH)|PROCESSOR_ARCHITECTURE|PROGRAMFILES|SYSTEMDRIVE|USER(NAME|PROFILE))$/i,
  // Programs need these to find their files, their display and the network.
  /^(LANG|XDG_\w+_(HOME|DIR)|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|SSH_AUTH_SOCK|DOCKER_HOST|KUBECONFIG)$/i,
  /^((HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS)$/i,
  /^(NPM_CONFIG_(REGISTRY|CACHE|USERCONFIG)|UV_(CACHE_DIR|DEFAULT_INDEX|INDEX_URL|NATIVE_TLS))$/i,
];

export function translateEntry(config: ClientConfig, entry: ClientEntry, handles: Handles): Translation {
  const fields = checkShape(documentOf(config.file, entry.fields), entrySchema, "InvalidMcpClientConfig").value;
  const values = new ValueTranslator(config, entry, handles);
  const settingsNow: Record<string, string> = {};
  let handler: Translation["handler"];
  if (fields.url !== undefined) handler = remoteHandler(fields.url, fields, values);
  else if (fields.command !== undefined) {
    handler = {
      ...launchOf(fields.command, fields, entry, values),
      ...variablesOf(fields, entry, values, settingsNow),
    };
  } else {
    throw new ToubaError("InvalidMcpClientConfig", "it has neither a command nor a url", { help: "give it one" });
  }

  const clientFields = Object.fromEntries(Object.entries(entry.fields).filter(([key]) => !(key in LAUNCH)));
  if ("type" in clientFields) clientFields.type = "stdio";
  if (values.fromClient.size > 0 && config.isToml) clientFields.env_vars = [...values.fromClient.keys()];
  else if (values.fromClient.size > 0) clientFields.env = Object.fromEntries(values.fromClient);
  return {
    handler: Object.fromEntries(Object.entries(handler).filter(([, value]) => !isEmpty(value))) as typeof handler,
    secrets: [...values.secrets],
    clientFields,
    settingsNow,
    enabledTools: fields.enabled_tools,
    disabledTools: fields.disabled_tools,
    timeoutMs: fields.tool_timeout_sec && Math.ceil(fields.tool_timeout_sec * 1000),
  };
}

function launchOf(program: string, fields: Entry, entry: ClientEntry, values: ValueTranslator): Translation["handler"] {
  const cwd = resolve(entry.workspace, values.translate(fields.cwd ?? "."));
  // A user's own configuration serves every project, and there "." would come to mean the whole home folder.
  const namesProject = fields.args.some((argument) => [".", "./", "${workspaceFolder}"].includes(argument));
  if (namesProject && fields.cwd === undefined && entry.workspace === Deno.env.get("HOME") && cwd !== Deno.cwd()) {
    throw new ToubaError("InvalidMcpClientConfig", "it is given whichever project is open, and a manifest names one", {
      help: "write that folder's path in its place, or move the entry to the project's own configuration",
    });
  }
  const command = withSlashes(values.translate(program));
  // The manifest finds a command from its own folder, and the client found it from the server's.
  const isRelative = command.includes("/") && !isAbsolute(command);
  return {
    kind: "mcp",
    command: isRelative ? fromManifest(resolve(cwd, command)).replace(/^[^/]+$/, "./$&") : command,
    args: fields.args.map((argument, index) => {
      const flag = /^--?([\w-]+)$/.exec(fields.args[index - 1] ?? "")?.[1];
      return withSlashes(values.translate(argument, argument.startsWith("--") ? "" : flag));
    }),
    cwd: cwd === Deno.cwd() ? undefined : fromManifest(cwd),
  };
}

function variablesOf(fields: Entry, entry: ClientEntry, values: ValueTranslator, now: Record<string, string>): Fields {
  const variables: Record<string, string> = {};
  const inherited = Object.keys(Deno.env.toObject()).filter((name) => INHERITED.some((names) => names.test(name)));
  const passed = new Set(["HOME", ...inherited.sort()]);
  // Otherwise npx asks the registry at every start, and may start another version than the one that was pinned.
  if (/^npx(\.cmd)?$/.test(basename(fields.command!))) variables.npm_config_prefer_offline = "true";

  if (fields.envFile !== undefined) {
    const file = resolve(entry.workspace, values.withFolders(fields.envFile));
    for (const [name, value] of readDotenv(file) ?? []) {
      if (value instanceof ToubaError) throw value;
      if (name in fields.env) continue;
      const source = { source: "dotenv", path: fromManifest(file), name } as const;
      variables[name] = findCredentials(value, name).length > 0 ? values.handleFor(source, name) : value;
    }
  }
  for (const name of fields.env_vars) {
    values.fromClient.set(name, name);
    const isCredential = namesCredential(name) || findCredentials(Deno.env.get(name) ?? "").length > 0;
    if (isCredential) variables[name] = values.handleFor({ source: "env", name }, name);
    else passed.add(name);
  }
  for (const [name, value] of Object.entries(fields.env)) {
    if (value === null) passed.delete(name);
    else if (values.isClientSetting(value, name)) {
      values.fromClient.set(name, value);
      now[name] = values.valueNow(value);
      passed.add(name);
    } else variables[name] = values.translate(value, name);
  }
  return {
    env: [...passed].filter((name) => !(name in variables)),
    // A handle's value is in the variable of its own name already.
    variables: Object.fromEntries(Object.entries(variables).filter(([name, value]) => value !== `{${name}}`)),
  };
}

function remoteHandler(address: string, fields: Entry, values: ValueTranslator): Translation["handler"] {
  const written = { ...fields.headers, ...fields.http_headers };
  if (fields.bearer_token !== undefined) written.Authorization = `Bearer ${fields.bearer_token}`;
  const user = /(?<=:\/\/)([^/@$]+)@/.exec(address);
  if (user) written.Authorization = `Basic ${new TextEncoder().encode(decodeURIComponent(user[1]!)).toBase64()}`;

  const headers: Record<string, string> = {};
  for (const [name, value] of Object.entries(written)) {
    if (value !== null) headers[name] = values.translate(value, name);
  }
  const fromVariable = (name: string): string => {
    values.fromClient.set(name, name);
    return values.handleFor({ source: "env", name }, name);
  };
  for (const [name, variable] of Object.entries(fields.env_http_headers)) {
    if (variable !== null) headers[name] = fromVariable(variable);
  }
  if (fields.bearer_token_env_var) headers.Authorization = `Bearer ${fromVariable(fields.bearer_token_env_var)}`;

  // A host's name may look random, and is no secret: whoever reviews the manifest must see it.
  const [, origin = "", rest = ""] = /^(\w+:\/\/[^/?#$]+(?=[/?#]|$))?(.*)/s.exec(address.replace(user?.[0] ?? "", ""))!;
  return { kind: "mcp", url: origin + values.translate(rest), headers };
}

/** The manifest is in the current folder, and moves with what lies below it. */
function fromManifest(path: string): string {
  return isWithin(Deno.cwd(), path) ? portablePath(Deno.cwd(), path) : withSlashes(path);
}

function withSlashes(text: string): string {
  return /^([A-Za-z]:|\.\.?)\\/.test(text) ? text.replaceAll("\\", "/") : text;
}

function isEmpty(value: unknown): boolean {
  return value === undefined || (typeof value === "object" && Object.keys(value!).length === 0);
}
