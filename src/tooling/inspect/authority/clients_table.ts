import { effectivePermissions, needsOf } from "../../../core/authority/grants/permissions.ts";
import { clientBinding } from "../../../core/authority/manifest/clients.ts";
import type { Manifest } from "../../../core/authority/manifest/manifest.ts";
import { type Cell, type Table, toned } from "../report.ts";

/** What `touba exec` gives each client. */
export function clientsTable({ value: { clients } }: Manifest): Table {
  const rows = Array.from(clients, ([name, client]): Cell[] => {
    const binding = clientBinding(name, client);
    const { network_hosts, asksOfOtherHosts, read_paths, write_paths } = effectivePermissions(
      needsOf(binding),
      binding,
    );
    return [
      [name],
      [[client.command, ...client.args].join(" ")],
      [
        ...read_paths.map((path) => `read ${path}`),
        ...write_paths.map((path) => `write ${path}`),
        ...client.sandbox.git_writable ? ["commit"] : [],
        ...client.home_files.map((path) => `a copy of ~/${path}`),
      ],
      [...network_hosts, ...asksOfOtherHosts ? [toned("muted", "others once a person agrees")] : []],
      client.secrets.map((handle) => client.brokered_secrets.has(handle) ? `${handle}, as a placeholder` : handle),
    ];
  });
  return { heading: "Clients", columns: ["Client", "Runs", "Files", "Hosts", "Secrets"], rows };
}
