import { entryFor } from "../../../core/authority/manifest/servers.ts";
import type { PinnedManifest } from "../../../core/authority/servers/bind_servers.ts";
import { serverToolRef } from "../../../core/authority/servers/server_refs.ts";
import { counted } from "../../../core/counted.ts";
import { type Cell, type Table, toned } from "../report.ts";

/** What each server is, beside its tools, which have rows of their own. */
export function serversTable({ value: { servers, bindings }, pins }: PinnedManifest): Table {
  const rows = Array.from(servers, ([name, server]): Cell[] => {
    const pinned = pins?.get(name)?.tools.map((tool) => tool.name);
    const hidden = pinned?.filter((tool) => !bindings.has(serverToolRef(name, tool))) ?? [];
    const limited = (pinned ?? []).filter((tool) => !hidden.includes(tool)).flatMap((tool) => {
      const roles = entryFor(server, tool)?.roles ?? server.roles;
      return roles ? `${tool} only to ${roles.join(", ") || "nobody"}` : [];
    });
    const offers = pinned
      ? [counted(pinned.length - hidden.length, "tool") + (server.offered ? "" : ", to programs only"), ...limited]
      : [toned("refused", "nothing: it is not pinned, so run touba mcp pin")];
    return [[name], offers, hidden, [server.forward.join(", ") || toned("muted", "nothing")]];
  });
  return { heading: "Servers", columns: ["Server", "Offers", "Hides", "Forwards"], rows };
}
