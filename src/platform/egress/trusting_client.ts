import { allAuthorities } from "./certificates.ts";

const clients = new WeakMap<Record<string, string>, Deno.HttpClient>();

/** For a `fetch` of Touba's own. It trusts what the broker does: the system's authorities and a company's too. */
export function trustingClient(url: URL, env: Record<string, string>): Deno.HttpClient | undefined {
  if (url.protocol !== "https:") return undefined;
  if (!clients.has(env)) clients.set(env, Deno.createHttpClient({ caCerts: allAuthorities(env) }));
  return clients.get(env);
}
