import type { Socket } from "node:net";
import { formatEndpoint, parseHostEntry } from "../../core/authority/grants/host_list.ts";
import { isInRange, isLoopback, unbracketed } from "./addresses.ts";
import type { Network, Target } from "./dialer.ts";
import { MessageReader } from "./http_messages.ts";

export const PROXY_VARIABLES = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"]
  .flatMap((name) => [name, name.toLowerCase()]);

/** The proxy that Touba's own environment names for a host. Loopback never goes through it. */
export function companyProxyFor(env: Record<string, string>, { host, port }: Target): URL | undefined {
  const read = (name: string): string | undefined => env[name.toLowerCase()] || env[name];
  const text = read(port === 80 ? "HTTP_PROXY" : "HTTPS_PROXY") || read("ALL_PROXY");
  const isExempt = (entry: string): boolean => {
    const exempt = parseHostEntry(entry.replace(/^\*?\./, ""));
    return entry === "*" || isInRange(host, entry) ||
      (exempt !== undefined && `.${host}`.endsWith(`.${exempt.host}`) && (exempt.port ?? port) === port);
  };
  if (!text || isLoopback(host) || read("NO_PROXY")?.split(/[\s,]+/).some(isExempt)) return undefined;
  return new URL(text.includes("://") ? text : `http://${text}`);
}

/** Has the proxy connect to the host by name, since a network that needs a proxy seldom resolves outside names. */
export async function tunnelThrough(proxy: URL, target: Target, network: Network): Promise<Socket> {
  const isSecure = proxy.protocol === "https:";
  if (!isSecure && proxy.protocol !== "http:") throw new Error("the proxy does not speak HTTP");
  let socket = await network.connect(unbracketed(proxy.hostname), Number(proxy.port || (isSecure ? 443 : 80)));
  if (isSecure) socket = await (await import("./tls.ts")).startTls(socket, proxy.hostname, network.env);
  const credentials = new TextEncoder().encode(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toBase64();
  const authorization = proxy.username ? `Proxy-Authorization: Basic ${credentials}\r\n` : "";
  const reader = new MessageReader(socket, "response");
  reader.answeredMethod = "CONNECT";
  socket.write(`CONNECT ${formatEndpoint(target)} HTTP/1.1\r\nHost: ${formatEndpoint(target)}\r\n${authorization}\r\n`);
  const head = await reader.head().catch(() => undefined);
  if (head?.status === 200) return reader.detach();
  socket.destroy();
  throw new Error("the proxy refused the connection");
}
