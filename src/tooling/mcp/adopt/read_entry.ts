import * as v from "valibot";
import { documentOf } from "../../../core/json/jsonc.ts";
import { checkShape } from "../../../core/json/shape.ts";
import { type ClientConfig, type ClientEntry, invalidEntry } from "./client_config.ts";
import { meaningOf } from "./clients.ts";

const text = v.pipe(v.union([v.string(), v.number(), v.boolean()], "a string"), v.transform(String));
const table = v.record(v.string(), v.nullable(text));
const duration = v.pipe(v.number(), v.minValue(0, "at least 0"));

/** Codex can also take a variable from a remote machine, on which Touba does not run. */
const passedVariable = v.union([
  v.string(),
  v.pipe(v.object({ name: v.string(), source: v.optional(v.literal("local")) }), v.transform(({ name }) => name)),
], 'a name, or { name, source = "local" }');

const SHAPES = {
  transport: v.string(),
  command: v.string(),
  commandLine: v.array(text),
  args: v.array(text),
  cwd: v.string(),
  variables: table,
  passedVariables: v.array(passedVariable),
  variablesFile: v.string(),
  url: v.string(),
  headers: table,
  headersFromVariables: table,
  bearerToken: v.string(),
  bearerTokenVariable: v.string(),
  timeoutMs: duration,
  timeoutSeconds: duration,
  enabledTools: v.array(v.string()),
  disabledTools: v.array(v.string()),
};

/** An entry, with keys that are the same for every client. */
export type NormalisedEntry = { [Meaning in keyof typeof SHAPES]?: v.InferOutput<(typeof SHAPES)[Meaning]> };

/** Throws, with the reason, for an entry that has anything which Touba could not carry over. */
export function readEntry({ client, file }: ClientConfig, { fields }: ClientEntry): NormalisedEntry {
  const entry: NormalisedEntry = {};
  for (const [key, value] of Object.entries(fields)) {
    const meaning = meaningOf(client, key);
    if (meaning === undefined) {
      const help = "take the key out if the entry works without it";
      throw invalidEntry(`it has ${key}, and Touba does not know what ${client.name} does with that`, help);
    }
    if (typeof meaning === "object") {
      if (value !== false) throw invalidEntry(`it has ${key}: ${meaning.unsupported}`);
    } else if (meaning !== "own") {
      if (meaning in entry) throw invalidEntry("it has two addresses", "keep one");
      const shape = v.object({ [key]: SHAPES[meaning] });
      const checked = checkShape(documentOf(file, { [key]: value }), shape, "InvalidMcpClientConfig").value;
      Object.assign(entry, { [meaning]: checked[key] });
    }
  }
  if (entry.commandLine) [entry.command, ...entry.args] = entry.commandLine;
  if (entry.timeoutSeconds !== undefined) entry.timeoutMs = entry.timeoutSeconds * 1000;
  if ((entry.command === undefined) === (entry.url === undefined)) {
    throw invalidEntry("it needs either a command or a url", "give it one of the two");
  }
  const transports = entry.url === undefined ? [client.transports.local] : client.transports.remote;
  if (entry.transport !== undefined && !transports.includes(entry.transport)) {
    throw invalidEntry(`its type is not ${transports.join(" or ")}`);
  }
  return entry;
}
