import { timingSafeEqual } from "node:crypto";
import type { Socket } from "node:net";
import { formatEndpoint, parseHostEntry } from "../../core/authority/grants/host_list.ts";
import { Broker, type Origin, refusalResponse } from "./broker.ts";
import type { Carrier } from "./carrier.ts";
import { type Head, MessageReader } from "./http_messages.ts";
import { PROXY_USER } from "./route_files.ts";

const ASK_FOR_CREDENTIALS = "HTTP/1.1 407 Proxy Authentication Required\r\n" +
  'Proxy-Authenticate: Basic realm="touba"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n';

/**
 * Serves a connection to Touba's HTTP proxy. Any local user can connect, so the client must show the process's token.
 */
export async function serveProxy(client: Socket, carrier: Carrier, token: string): Promise<void> {
  const reader = new MessageReader(client, "request");
  const request = await reader.head();
  if (!showsToken(request, token)) return void client.end(ASK_FOR_CREDENTIALS);
  if (request.method !== "CONNECT") return await new Broker(carrier, client, reader).serve(originOf, request);

  const { host, port = 443 } = parseHostEntry(request.target) ?? { host: request.target };
  const target = carrier.check({ host, port });
  if (!target) return void client.end(refusalResponse({ host: formatEndpoint({ host, port }), reason: "not_listed" }));
  reader.detach().write("HTTP/1.1 200 Connection Established\r\n\r\n");
  await carrier.carry(client, target);
}

function showsToken({ headers }: Head, token: string): boolean {
  const [, value = ""] = headers.find(([name]) => name.toLowerCase() === "proxy-authorization") ?? [];
  const [given, wanted] = [value.replace(/^basic +/i, ""), btoa(`${PROXY_USER}:${token}`)]
    .map((text) => new TextEncoder().encode(text));
  return given!.length === wanted!.length && timingSafeEqual(given!, wanted!);
}

/**
 * A request to a proxy names a whole URL. Some clients, such as axios, do this for `https:` too, instead of CONNECT.
 */
function originOf({ target }: Head): Origin {
  const { protocol, hostname, port } = new URL(target);
  const isSecure = protocol === "https:";
  return { host: hostname.replace(/\.$/, ""), port: Number(port || (isSecure ? 443 : 80)), isSecure };
}
