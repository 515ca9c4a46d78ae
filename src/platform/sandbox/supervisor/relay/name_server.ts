import type { MadeUpNames } from "../made_up_names.ts";
import { addLocalAddress } from "./addresses.ts";
import { NAME_SERVER } from "./protocol.ts";

/** Deno's datagrams are not stable yet, so they have no types. */
interface DatagramSocket extends AsyncIterable<[Uint8Array, Deno.Addr]> {
  send(bytes: Uint8Array, to: Deno.Addr): Promise<number>;
}

/** The sandbox's DNS server. It is listening by the time that this returns its promise, which never settles. */
export async function serveNames(names: MadeUpNames): Promise<void> {
  addLocalAddress(Uint8Array.from(NAME_SERVER.split(".")));
  const listen = Reflect.get(Deno, "listenDatagram");
  const socket: DatagramSocket = listen({ transport: "udp", hostname: NAME_SERVER, port: 53 });
  for await (const [query, client] of socket) await socket.send(await names.answer(query), client).catch(() => {});
}
