import { Buffer } from "node:buffer";
import { timingSafeEqual } from "node:crypto";
import type { Socket } from "node:net";
import { formatEndpoint, parseHostEntry } from "../../core/authority/grants/host_list.ts";
import { MadeUpNames } from "../sandbox/supervisor/made_up_names.ts";
import { NAME_SERVER } from "../sandbox/supervisor/relay/protocol.ts";
import { TUNNEL_OPENED } from "../sandbox/supervisor/warden/job.ts";
import { Broker, type Origin, refusalResponse } from "./broker.ts";
import type { Carrier } from "./carrier.ts";
import { type Head, MessageReader } from "./http_messages.ts";
import { PROXY_USER } from "./route_files.ts";

const ASK_FOR_CREDENTIALS = "HTTP/1.1 407 Proxy Authentication Required\r\n" +
  'Proxy-Authenticate: Basic realm="touba"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n';

const namesByProcess = new WeakMap<Carrier, MadeUpNames>();

/**
 * Serves a connection to Touba's HTTP proxy. Any local user can connect, so the client must show the process's token.
 * Under Landlock the warden opens a tunnel for every connection of the process, even one to DNS or to this proxy.
 */
export async function serveProxy(client: Socket, carrier: Carrier, token: string): Promise<void> {
  let reader = new MessageReader(client, "request");
  let request = await reader.head();
  if (!showsToken(request, token)) return void client.end(ASK_FOR_CREDENTIALS);
  if (request.method === "CONNECT" && request.target === `127.0.0.1:${client.localPort}`) {
    // The request inside needs no token of its own, which a browser could not show.
    reader.detach().write(TUNNEL_OPENED);
    reader = new MessageReader(client, "request");
    request = await reader.head();
  }
  if (request.method !== "CONNECT") return await new Broker(carrier, client, reader).serve(originOf, request);

  const names = namesByProcess.get(carrier) ?? new MadeUpNames((host) => carrier.check({ host }) !== undefined);
  namesByProcess.set(carrier, names);
  if (request.target === `${NAME_SERVER}:53`) return await serveNames(reader.detach(), names);
  const { host: given, port = 443 } = parseHostEntry(request.target) ?? { host: request.target };
  const host = names.nameAt(given) ?? given;
  const target = host === "127.0.0.1" ? carrier.checkAddress({ host, port }) : carrier.check({ host, port });
  if (!target) return void client.end(refusalResponse({ host: formatEndpoint({ host, port }), reason: "not_listed" }));
  reader.detach().write(TUNNEL_OPENED);
  await carrier.carry(client, target);
}

/** DNS over TCP, where each message follows its length. */
async function serveNames(client: Socket, names: MadeUpNames): Promise<void> {
  client.write(TUNNEL_OPENED);
  let unread = Buffer.alloc(0);
  for await (const bytes of client) {
    unread = Buffer.concat([unread, bytes]);
    for (
      let end;
      unread.length >= 2 && unread.length >= (end = 2 + unread.readUInt16BE());
      unread = unread.subarray(end)
    ) {
      const answer = await names.answer(unread.subarray(2, end));
      await new Promise((sent) => client.write(Uint8Array.from([answer.length >> 8, answer.length, ...answer]), sent));
    }
  }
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
