import { basename } from "node:path";
import { printableLine } from "../../../core/errors/printable.ts";
import type { Handles } from "./handles.ts";
import { oneLineJson } from "./one_line_json.ts";
import type { Move, Plan } from "./plan_adoption.ts";

type Row = [label: string, text: string];

/** What becomes of each entry, as a heading and its rows. No row holds a credential. */
export function describeAdoption({ moves, skipped }: Plan, handles: Handles): { heading: string; rows: Row[] }[] {
  const described = [
    ...moves.map((move) => ({ heading: headingOf(move), rows: rowsOf(move, handles) })),
    ...skipped.map(({ entry, reason, error }) => ({ heading: entry.name, rows: leftAlone(reason, error?.help) })),
  ];
  return described.map(({ heading, rows }) => ({
    heading: printableLine(heading),
    rows: rows.map(([label, text]) => [label, printableLine(text)]),
  }));
}

function headingOf({ entry, server }: Move): string {
  return entry.name === server ? server : `${entry.name} (${server} in the manifest)`;
}

function leftAlone(reason: string, help: string | undefined): Row[] {
  return help === undefined ? [["left as it is", reason]] : [["left as it is", reason], ["help", help]];
}

function rowsOf({ server, translation, policy, error }: Move, handles: Handles): Row[] {
  const { handler: { url, command, args = [], cwd }, secrets } = translation;
  const rows: Row[] = [
    url ? ["connects to", url] : ["runs", [command, ...args].join(" ") + (cwd ? `, in ${cwd}` : "")],
  ];
  if (error?.code === "McpLoginRequired") {
    const help = `run touba mcp login ${server} --manifest touba.manifest.json, then this command again`;
    return [...rows, ...leftAlone("it needs you to sign in", help)];
  }
  if (error) return [...rows, ...leftAlone(`${error.code}: ${error.message}`, error.help)];

  for (const handle of secrets) rows.push(["key", `${handle} ${whereIs(handles, handle)}`]);
  if (!policy) rows.push(["policy", "tools that it calls read-only will be allowed, and the rest will ask"]);
  else {
    rows.push([
      "allowed",
      policy.allowed.length > 0 ? `${policy.allowed.join(", ")} (read-only, by its own claim)` : "none",
    ]);
    rows.push(["asks first", policy.asking.join(", ") || "none"]);
  }
  rows.push(["confined by", "its pinned tools, the policy, the leak scan, and no key but its own"]);
  if (url) {
    const line = '"tools": { "NAME": false } hides a tool';
    return [...rows, ["not confined", "whatever its operator does with your calls"], ["to narrow it", line]];
  }
  return [
    ...rows,
    ["not confined", "its process, which can reach your files, your programs and the network, as before"],
    ...narrowing(basename(command!, ".cmd")),
  ];
}

/** The sandbox hides the home folder, where these two keep the packages that they start. */
function narrowing(program: string): Row[] {
  const scopes = { required: true, network_hosts: ["api.example.com"], read_paths: ["docs"] };
  const sandbox = program === "npx" ? { ...scopes, code_paths: ["node_modules", "package.json"] } : scopes;
  const line: Row = ["to narrow it", `"sandbox": ${oneLineJson(sandbox)}`];
  const first: Record<string, string> = {
    npx: "; first npm install its package here, and drop any @latest",
    uvx: "; first install it in a virtual environment here, and start it from there",
  };
  return [line, ["", `on Linux, with its own hosts and folders${first[program] ?? ""}`]];
}

function whereIs(handles: Handles, handle: string): string {
  const source = handles.sourceOf(handle);
  if (source.source === "touba_store") return "moves to the private store";
  return source.source === "env" ? `still comes from the client, as ${source.name}` : `stays in ${source.path}`;
}
