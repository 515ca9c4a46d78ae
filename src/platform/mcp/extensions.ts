import { type Json, objectOf } from "./protocol.ts";

/** A task outlives its call, so its result would reach the client without passing the gate. */
const TASKS = "io.modelcontextprotocol/tasks";

/** The `extensions` of a client's or a server's capabilities that Touba can carry, or nothing if there are none. */
export function carriedExtensions(capabilities: Json): Json | undefined {
  const { [TASKS]: _tasks, ...extensions } = objectOf(capabilities.extensions);
  return Object.keys(extensions).length > 0 ? extensions : undefined;
}
