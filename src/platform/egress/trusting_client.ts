import { allAuthorities } from "./certificates.ts";

const clients = new WeakMap<Record<string, string>, Deno.HttpClient>();

/** A client for Touba's own `fetch` calls. Like the broker, it trusts the system's authorities and a company's. */
export function trustingClient(url: URL, env: Record<string, string>): Deno.HttpClient | undefined {
  if (url.protocol !== "https:") return undefined;
  if (!clients.has(env)) clients.set(env, Deno.createHttpClient({ caCerts: allAuthorities(env) }));
  return clients.get(env);
}
