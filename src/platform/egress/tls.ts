import { once } from "node:events";
import type { Socket } from "node:net";
import { connect, createSecureContext, type SecureContext, TLSSocket } from "node:tls";
import { isAddress, unbracketed } from "./addresses.ts";
import { allAuthorities, systemBundle } from "./certificates.ts";
import { discard } from "./discard.ts";
import { Refused } from "./refused.ts";

const HANDSHAKE_TIMEOUT_MS = 30_000;
const CERTIFICATE_ERROR = /CERT|SIGNATURE|ISSUER/;

const contexts = new WeakMap<object, SecureContext>();

/** Starts TLS to `host` over `socket`, and resolves only once its certificate has been verified. */
export async function startTls(socket: Socket, host: string, env: Record<string, string>): Promise<Socket> {
  // Without a system bundle, Deno's own authorities are used, to which it adds those of NODE_EXTRA_CA_CERTS.
  if (!contexts.has(env)) contexts.set(env, createSecureContext(systemBundle() ? { ca: allAuthorities(env) } : {}));
  const secure = connect({
    socket,
    host: unbracketed(host),
    servername: isAddress(host) ? undefined : host,
    secureContext: contexts.get(env),
    ALPNProtocols: ["http/1.1"],
    // This is explicit, so that no environment variable can turn verification off.
    rejectUnauthorized: true,
  });
  try {
    await once(secure, "secureConnect", { signal: AbortSignal.timeout(HANDSHAKE_TIMEOUT_MS) });
    return withBackpressure(secure);
  } catch (thrown) {
    socket.destroy();
    throw CERTIFICATE_ERROR.test((thrown as { code?: string }).code ?? "")
      ? new Refused("untrusted_certificate")
      : thrown;
  }
}

/** Answers a handler's TLS. The broker speaks only HTTP/1.1, and a client that offers HTTP/2 falls back to it. */
export function acceptTls(socket: Socket, secureContext: SecureContext): Socket {
  return withBackpressure(new TLSSocket(socket, { isServer: true, secureContext, ALPNProtocols: ["http/1.1"] }));
}

/** Deno's private handle for the connection beneath a TLS socket. Check it when Deno is upgraded. */
interface Wire {
  readStart(): void;
  readStop(): void;
  onread(bytes?: ArrayBuffer): void;
}

/** Works around Deno, which keeps reading from the network for a paused TLS socket and buffers it all in memory. */
function withBackpressure(socket: TLSSocket): Socket {
  const wire: Wire | undefined = Reflect.get(socket, "_handle")?._nativeTcpHandle;
  if (!wire) return socket;
  const { onread } = wire;
  wire.onread = (bytes) => {
    onread(bytes);
    discard(bytes);
  };
  return socket
    .on("pause", () => socket.destroyed || wire.readStop())
    .on("resume", () => socket.destroyed || socket.isPaused() || wire.readStart());
}
