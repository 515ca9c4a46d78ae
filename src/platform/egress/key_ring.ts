import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { allowsRequest, type BrokeredSecret, headerOf } from "../../core/authority/grants/brokered_secrets.ts";
import { type Endpoint, listsEndpoint } from "../../core/authority/grants/host_list.ts";
import type { Secrets, SecretsView } from "../../core/runtime/ports/secrets.ts";
import { EchoWatch } from "./echo_scan.ts";
import { type Header, itemsOf } from "./http_messages.ts";
import { Refused } from "./refused.ts";

/** A request on its way to a host. Its path is normalised, and its query has its `?`. */
export interface Outgoing {
  method: string;
  path: string;
  query: string;
  headers: Header[];
}

interface Key {
  handle: string;
  placeholder: string;
  rule: BrokeredSecret;
}

/** Many frameworks take the method from one of these, or from `_method` in the query. */
const METHOD_OVERRIDES = ["x-http-method-override", "x-http-method", "x-method-override"];

const BASIC = /^(basic +)([\w+/]+=*)$/i;

/** One process's brokered secrets: the placeholder that it holds for each, and where the real value may go. */
export class KeyRing {
  readonly placeholders: Record<string, string>;
  /** Watches each value that these secrets have had, since a host may remember an old one. */
  watch: EchoWatch = new EchoWatch([]);
  readonly #keys: Key[];
  readonly #secrets: Secrets;

  /** A `client` gets the same placeholders at each start, since it may prompt its user about any new key. */
  constructor(
    rules: [handle: string, rule: BrokeredSecret][],
    secrets: Secrets,
    private readonly identity?: string,
    client?: string,
  ) {
    const draw = (handle: string): string =>
      `touba_placeholder_${
        createHash("sha256").update(`${client ?? crypto.randomUUID()} ${handle}`).digest("hex").slice(0, 32)
      }`;
    this.#keys = rules.map(([handle, rule]) => ({ handle, rule, placeholder: draw(handle) }));
    this.#secrets = secrets;
    this.placeholders = Object.fromEntries(this.#keys.map(({ handle, placeholder }) => [handle, placeholder]));
  }

  get isEmpty(): boolean {
    return this.#keys.length === 0;
  }

  hasKeyFor(endpoint: Endpoint): boolean {
    return this.#keysFor(endpoint).length > 0;
  }

  /**
   * Replaces each placeholder with the secret's current value, but only in the header or parameter that its rule names.
   */
  authorize(endpoint: Endpoint, request: Outgoing): Outgoing {
    const view = this.#currentView();
    let authorized = request;
    for (const key of this.#keysFor(endpoint)) {
      const value = valueOf(view, key.handle, this.identity);
      if (value !== undefined) this.watch = this.watch.including(value);
      const realValue = (): string => {
        if (!methodsOf(request).every((method) => allowsRequest(key.rule, method, request.path))) {
          throw new Refused("request_not_allowed");
        }
        if (value === undefined) throw new Refused("secret_unavailable");
        return value;
      };
      authorized = swap(authorized, key, realValue);
    }
    return authorized;
  }

  #keysFor(endpoint: Endpoint): Key[] {
    return this.#keys.filter(({ rule }) => listsEndpoint(rule.hosts, endpoint));
  }

  #currentView(): SecretsView {
    try {
      return this.#secrets.current();
    } catch {
      throw new Refused("secret_unavailable");
    }
  }
}

/** The value is trimmed, as the leak scan does. One with a control character is refused: it could inject a header. */
function valueOf(view: SecretsView, handle: string, identity: string | undefined): string | undefined {
  try {
    const value = view.resolve(handle, Date.now(), identity).trim();
    return /^$|\p{Cc}/u.test(value) ? undefined : value;
  } catch {
    return undefined;
  }
}

function methodsOf({ method, query, headers }: Outgoing): string[] {
  const inQuery = query === "" ? [] : new URLSearchParams(query).getAll("_method");
  const overrides = [...METHOD_OVERRIDES.flatMap((name) => itemsOf(headers, name)), ...inQuery];
  return [method, ...overrides.map((each) => each.toUpperCase())];
}

/** Only the first placeholder is swapped, so that a request carries a secret once. */
function swap(request: Outgoing, { placeholder, rule }: Key, realValue: () => string): Outgoing {
  const header = headerOf(rule);
  if (header === undefined) {
    const pairs = request.query.slice(1).split("&");
    const at = pairs.findIndex((pair) => new URLSearchParams(pair).get(rule.query!) === placeholder);
    if (at < 0) return request;
    const swapped = `${pairs[at]!.split("=")[0]}=${encodeURIComponent(realValue())}`;
    return { ...request, query: `?${pairs.with(at, swapped).join("&")}` };
  }
  const asBytes = (): string => String.fromCharCode(...new TextEncoder().encode(realValue()));
  for (const [at, [name, value]] of request.headers.entries()) {
    if (name.toLowerCase() !== header) continue;
    const swapped = swapInHeader(value, (text) => text.replace(placeholder, asBytes));
    if (swapped !== value) return { ...request, headers: request.headers.with(at, [name, swapped]) };
  }
  return request;
}

function swapInHeader(value: string, replace: (text: string) => string): string {
  const [, scheme, encoded] = BASIC.exec(value) ?? [];
  const credentials = encoded === undefined ? "" : Buffer.from(encoded, "base64").toString("latin1");
  const swapped = replace(credentials);
  return swapped === credentials ? replace(value) : scheme + btoa(swapped);
}
