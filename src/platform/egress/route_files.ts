import { join } from "node:path";
import { isFile } from "../files/paths.ts";
import { CA_BUNDLE_VARIABLES, EXTRA_CA_VARIABLES } from "../sandbox/certificate_variables.ts";
import type { RelayRoute, Route } from "../sandbox/route.ts";
import { NAME_SERVER } from "../sandbox/supervisor/relay/protocol.ts";
import { allAuthorities, extraAuthorities, systemBundle } from "./certificates.ts";
import { PROXY_VARIABLES } from "./company_proxy.ts";
import { JAVA_TRUST_STORES, javaTrustStore } from "./java_trust_store.ts";

export const PROXY_USER = "touba";

const RESOLVER_FILES = {
  "hosts": "127.0.0.1 localhost\n",
  "resolv.conf": `nameserver ${NAME_SERVER}\n`,
  "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
};

const ENCLOSED_FOLDER = "/run/touba-trust";
const EXTRA = "extra.pem";
const BUNDLE = "bundle.pem";
const JAVA_STORE = "cacerts";

/** The files and variables that route a process through Touba and make it trust the broker. None of them is secret. */
export class RouteFiles {
  readonly #folder: string;
  readonly #isBrokered: boolean;
  /** The environments whose certificates the process must still trust: Touba's, and then its own. */
  readonly #environments: Record<string, string>[];

  constructor(folder: string, toubaEnv: Record<string, string>, isBrokered: boolean) {
    this.#folder = folder;
    this.#isBrokered = isBrokered;
    this.#environments = [toubaEnv];
  }

  throughRelay(relay: Pick<RelayRoute, "job" | "handOver">): Route {
    const files = this.#systemStores();
    for (const [name, text] of Object.entries(RESOLVER_FILES)) {
      Deno.writeTextFileSync(files[`/etc/${name}`] = join(this.#folder, name), text);
    }
    if (this.#isBrokered) {
      for (const name of [EXTRA, BUNDLE]) files[join(ENCLOSED_FOLDER, name)] = join(this.#folder, name);
    }
    return { kind: "relay", ...relay, files, environment: (env) => this.#environment(env, ENCLOSED_FOLDER) };
  }

  throughProxy(port: number, token: string): Route {
    const address = `127.0.0.1:${port}`;
    const url = `http://${PROXY_USER}:${token}@${address}`;
    const variables = { HTTPS_PROXY: url, https_proxy: url, HTTP_PROXY: url, http_proxy: url, NODE_USE_ENV_PROXY: "1" };
    return {
      kind: "proxy",
      address,
      credentials: `Basic ${btoa(`${PROXY_USER}:${token}`)}`,
      folder: this.#folder,
      files: this.#systemStores(),
      environment: (env) => ({ ...this.#environment(env, this.#folder), ...variables }),
    };
  }

  writeTrust(authority: string): void {
    const write = (name: string, others: string[]): void =>
      Deno.writeTextFileSync(join(this.#folder, name), `${[authority, ...others].join("\n")}\n`);
    write(EXTRA, extraAuthorities(...this.#environments));
    const all = allAuthorities(...this.#environments);
    write(BUNDLE, all);
    Deno.writeFileSync(join(this.#folder, JAVA_STORE), javaTrustStore([authority, ...all]));
  }

  /** The system's own stores are replaced too, for Java, and for a child that is started with none of the variables. */
  #systemStores(): Record<string, string> {
    if (!this.#isBrokered) return {};
    const files = Object.fromEntries(
      JAVA_TRUST_STORES.filter(isFile).map((path) => [path, join(this.#folder, JAVA_STORE)]),
    );
    const system = systemBundle();
    return system ? { ...files, [system]: join(this.#folder, BUNDLE) } : files;
  }

  /** The company's proxy variables are removed, because it is now Touba that connects through that proxy. */
  #environment(env: Record<string, string>, folder: string): Record<string, string> {
    this.#environments.push(env);
    const kept = Object.entries(env).filter(([name]) => !PROXY_VARIABLES.includes(name));
    const trust = [
      ...EXTRA_CA_VARIABLES.map((name) => [name, join(folder, EXTRA)]),
      ...CA_BUNDLE_VARIABLES.map((name) => [name, join(folder, BUNDLE)]),
    ];
    return Object.fromEntries([...kept, ...this.#isBrokered ? trust : []]);
  }
}
