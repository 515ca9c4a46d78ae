import type { Buffer } from "node:buffer";
import type { Socket } from "node:net";
import type { RelayRequest, SandboxedCommand } from "../sandbox/supervisor/relay/protocol.ts";
import type { Carrier } from "./carrier.ts";

const MAX_REQUEST_BYTES = 8192;

/** For each process, the ids of the connections that a host broke off and that its relay has yet to ask about. */
const cutConnections = new WeakMap<Carrier, Set<string>>();

/** Serves one connection from the sandbox's relay. */
export async function serveRelay(
  relay: Socket,
  carrier: Carrier,
  token: string,
  launch: () => Promise<SandboxedCommand>,
): Promise<void> {
  const request: RelayRequest & { token: string } = JSON.parse(await readLine(relay));
  if (request.token !== token) return void relay.destroy();
  if (request.kind === "launch") return void relay.end(JSON.stringify(await launch())).resume();
  const cut = cutConnections.get(carrier) ?? cutConnections.set(carrier, new Set()).get(carrier)!;
  if (request.kind === "was_cut") return void relay.end(JSON.stringify(cut.delete(request.id))).resume();
  const target = carrier.checkAddress({ host: request.host, port: request.port });
  if (request.kind === "check") relay.end(JSON.stringify(target !== undefined)).resume();
  else if (!target) relay.destroy();
  else {
    await carrier.carry(relay, { host: target.host, port: request.port }, () => {
      cut.add(request.id);
      relay.destroy();
    });
  }
}

/** Leaves the socket paused, with what follows the line still to be read. */
function readLine(socket: Socket): Promise<string> {
  return new Promise((resolve) => {
    let line = "";
    const take = (bytes: Buffer): void => {
      const end = bytes.indexOf("\n");
      line += bytes.toString("utf8", 0, end < 0 ? bytes.length : end);
      if (end < 0 && line.length < MAX_REQUEST_BYTES) return;
      socket.off("data", take).pause();
      if (end + 1 < bytes.length) socket.unshift(bytes.subarray(end + 1));
      resolve(line);
    };
    socket.on("data", take);
  });
}
