import type { Ref } from "../../core/air/model.ts";
import { nameOf } from "../../core/air/refs.ts";
import type { Binding, Manifest } from "../../core/authority/manifest/manifest.ts";
import { serverBinding } from "../../core/authority/servers/server_binding.ts";
import { serverOf, serverToolRef } from "../../core/authority/servers/server_refs.ts";

/** The bindings that have an entry in a lock. All the tools of a server share one, since they share its code. */
export function lockedBindings({ value: { bindings, servers } }: Manifest): Map<Ref, Binding> {
  return new Map([
    ...[...bindings].filter(([, binding]) => serverOf(binding) === undefined),
    ...[...servers].map((
      [name, server],
    ): [Ref, Binding] => [serverToolRef(name, "*"), serverBinding(name, server, "*")]),
  ]);
}

/** The ref of the lock's entry for a tool. */
export function lockedRef(manifest: Manifest, toolRef: Ref): Ref {
  const binding = manifest.value.bindings.get(toolRef);
  const server = binding && serverOf(binding);
  return server === undefined ? toolRef : serverToolRef(server, "*");
}

export function ownerName(lockedRef: Ref): string {
  const server = /^tool:mcp\.(.+)\/\*$/.exec(lockedRef)?.[1];
  return server === undefined ? `the handler of ${nameOf(lockedRef)}` : `the server ${server}`;
}
