import type { Ref } from "../../core/air/model.ts";
import type { Needs } from "../../core/authority/grants/permissions.ts";
import type { Binding, Manifest } from "../../core/authority/manifest/manifest.ts";
import { serverOf } from "../../core/authority/servers/server_refs.ts";
import { canonicalJson } from "../../core/json/canonical_digest.ts";

/**
 * A key that is equal for two bindings whose processes are started in the same way. It leaves out the rules on calls,
 * so a process survives a change to them. A handler's process serves one tool, so that tool's time and size limits are
 * part of its key. A server's process serves all of its tools.
 */
export function launchKey(manifest: Manifest, ref: Ref, binding: Binding): string {
  const { handler, grants, secrets, brokered_secrets, memories, sandbox, logs } = binding;
  const { command, args, cwd, env, variables } = handler;
  const server = serverOf(binding);
  const own = handler.kind === "process"
    ? [ref, handler.keep_alive, binding.timeout_ms, binding.max_payload_bytes]
    : [server, handler.headers, server && manifest.value.servers.get(server)!.forward.toSorted()];
  const sets = [env, grants, secrets].map((names) => names.toSorted());
  // With `other_hosts: ask` the list is read at each connection. It is left out, so that a new entry causes no restart.
  const confines = sandbox.other_hosts === "ask" && sandbox.required !== false
    ? { ...sandbox, network_hosts: [] }
    : sandbox;
  const plan = [own, command, args, cwd, variables, sets, brokered_secrets, memories, confines, logs];
  const plain = JSON.stringify(plan, (_key, value) => value instanceof Map ? Object.fromEntries(value) : value);
  return canonicalJson(JSON.parse(plain));
}

/** A run on an older program has a tool of the same name, which may need other permissions or other secrets. */
export function needsKey({ requires, secrets, memories }: Needs): string {
  return JSON.stringify([requires.toSorted(), secrets.toSorted(), memories]);
}
