import { CLIENT_FOLDER, PRIVATE_HOME } from "../../../core/authority/manifest/placeholders.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { packageCommandOf } from "../../../platform/packages/package_command.ts";
import type { ClientConfig } from "./client_config.ts";
import type { ToolRules } from "./first_policy.ts";
import type { GatewayFolder } from "./gateway_folder.ts";
import type { Handles } from "./handles.ts";
import type { Move, Plan } from "./plan_adoption.ts";
import { shellVariables } from "./shell_variables.ts";

type Row = [label: string, text: string];

export interface Section {
  heading: string;
  rows: Row[];
}

/** What becomes of each entry of each file. No row holds a credential. */
export function describeAdoption({ configs, moves, skipped }: Plan, folder: GatewayFolder): Section[] {
  const sections = configs.flatMap((config) => {
    const own = moves.filter((move) => move.config === config);
    return [
      { heading: `${config.file} (${config.client.name})`, rows: lostVariables(config, own) },
      ...own.map((move) => ({ heading: headingOf(move), rows: rowsOf(move, folder) })),
      ...skipped.filter((each) => each.config === config)
        .map(({ entry, reason, error }) => ({ heading: entry.name, rows: leftAlone(reason, error?.help) })),
    ];
  });
  return sections.map(({ heading, rows }) => ({
    heading: printableLine(heading),
    rows: rows.map(([label, text]) => [label, printableLine(text)]),
  }));
}

function lostVariables({ client }: ClientConfig, moves: Move[]): Row[] {
  const lost = moves.flatMap(({ error, sandbox, translation: { handler, secrets } }) => {
    if (error || handler.url) return [];
    const given = [...handler.env ?? [], ...Object.keys(handler.variables ?? {}), ...secrets];
    return shellVariables(client, sandbox !== undefined).lost.filter((name) => !given.includes(name));
  });
  if (lost.length === 0) return [];
  return [
    ["not passed on", `these variables of this shell and of the client: ${[...new Set(lost)].sort().join(", ")}`],
    ["to keep one", `name it in the entry before you adopt it, or in its handler's "env" afterwards`],
  ];
}

function headingOf({ entry, server }: Move): string {
  return entry.name === server ? server : `${entry.name} (${server} in the manifest)`;
}

function leftAlone(reason: string, help: string | undefined): Row[] {
  return help === undefined ? [["left as it is", reason]] : [["left as it is", reason], ["help", help]];
}

function rowsOf(move: Move, { handles, servers }: GatewayFolder): Row[] {
  const { server, translation, sandbox, policy, error, learnedHosts } = move;
  const { handler: { url, command = "", args = [], cwd }, secrets, fixed } = translation;
  const place = cwd === CLIENT_FOLDER ? ", in the client's folder" : cwd ? `, in ${cwd}` : "";
  const rows: Row[] = [url ? ["connects to", url] : ["runs", [command, ...args].join(" ") + place]];
  if (error?.code === "McpLoginRequired") {
    const help = `run touba mcp login ${server} --manifest touba.manifest.json, then this command again`;
    return [...rows, ...leftAlone("it needs you to sign in", help)];
  }
  if (error) {
    const help = sandbox ? `${error.help}; --unconfined adopts it with no sandbox` : error.help;
    return [...rows, ...leftAlone(`${error.code}: ${error.message}`, help)];
  }
  if (fixed.length > 0) rows.push(["fixed", `${fixed.join(", ")}, at the present value`]);
  for (const handle of secrets) rows.push(["key", describeKey(handle, handles, move)]);
  if (server in servers) return [...rows, ["rules", "those that the manifest has for it already"]];

  if (sandbox && /(^|\/)(npx|uvx)$/.test(command) && !packageCommandOf(command, args)) {
    rows.push(["package", "Touba cannot install it from this command, so it is fetched inside the sandbox"]);
  }
  rows.push(confinementOf(move));
  for (const [name, value] of Object.entries(sandbox?.known.variables ?? {})) rows.push(["sets", `${name}=${value}`]);
  const data = sandbox?.known.data?.variable;
  if (data && translation.handler.variables![data]?.startsWith(PRIVATE_HOME)) {
    rows.push(["its data", `is copied to its private home, where ${data} now leads`]);
  }
  if (learnedHosts.length > 0) rows.push(["reached", `${learnedHosts.join(", ")}, while it was pinned`]);
  return [...rows, ...policy ? policyRows(policy) : [["policy", "reads will pass, and the rest will ask"] as Row]];
}

function confinementOf({ translation, sandbox }: Move): Row {
  if (translation.confinement === "remote") return ["not confined", "it runs elsewhere, and sees what you send it"];
  if (translation.confinement === "container") return ["not confined", "by Touba: it is left to its container"];
  if (!sandbox) return ["not confined", "it can read, write and reach all that you can, as before"];
  const { code, read, write, hosts, isGitWritable } = sandbox;
  const listed = (paths: string[]): string => paths.map((path) => path === "." ? "this folder" : path).join(", ");
  // An installed package holds nothing but code. Any other folder of code may hold more, and so is named.
  const folders = code.filter((path) => !/(^|\/)node_modules\//.test(path));
  const reads = listed(["its code", ...new Set([...folders, ...read, ...write])]);
  const writes = listed(["a private home", ...write]) + (isGitWritable ? " with its .git" : "");
  const reaches = hosts.length > 0 ? `reaches ${hosts.join(", ")}, and asks for any other host` : "asks for any host";
  return ["confined", `reads ${reads}; writes ${writes}; ${reaches}`];
}

function policyRows(policy: Map<string, ToolRules>): Row[] {
  const { allowed = [], guarded, asking = [] } = Object.groupBy(
    policy,
    ([, rules]) => "approval_policy" in rules ? "asking" : rules.trust ? "guarded" : "allowed",
  );
  const namesOf = (tools: [string, ToolRules][]): string => tools.map(([name]) => name).join(", ") || "none";
  return [
    ["allowed", namesOf(allowed) + (allowed.length > 0 ? " (reads, by their own claims or names)" : "")],
    ...guarded ? [["guarded", `${namesOf(guarded)} (they take an address, and ask after untrusted data)`] as Row] : [],
    ["asks first", namesOf(asking)],
  ];
}

function describeKey(handle: string, handles: Handles, { sandbox }: Move): string {
  const source = handles.sourceOf(handle);
  const hosts = sandbox?.brokered.get(handle)?.hosts;
  return [
    source.source === "touba_store"
      ? `${handle} moves to the private store`
      : source.source === "env"
      ? `${handle} still comes from the client, as ${source.name}`
      : `${handle} stays in ${source.path}`,
    ...hosts ? [`the server gets a placeholder, and Touba sends the key only to ${hosts.join(", ")}`] : [],
    ...handles.isWatched(handle) ? [] : ["it is not watched in results, since honest ones could hold such a value"],
  ].join("; ");
}
