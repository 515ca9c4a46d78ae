const HEADER_BYTES = 12;
const TYPE_A = 1;
const NO_SUCH_NAME = 3;
const MAX_NAMES = 60_000;

/**
 * The made-up addresses must look public, because a client that guards against SSRF refuses every reserved range. This
 * range belongs to the US Department of Defense, which serves nothing from it. No packet for it leaves the sandbox.
 */
const MADE_UP_NETWORK = [11, 18];

/** After the question: a pointer to its name, type A, class IN, 60 seconds to live, and 4 bytes of address. */
const ANSWER_HEAD = [0xc0, HEADER_BYTES, 0, TYPE_A, 0, 1, 0, 0, 0, 60, 0, 4];

/** Answers a sandbox's DNS queries. It makes up an address for each listed name, and never forwards a query. */
export class MadeUpNames {
  readonly #addresses = new Map<string, Uint8Array>();
  readonly #names = new Map<string, string>();

  constructor(
    private readonly isListed: (name: string) => boolean | Promise<boolean>,
    private readonly onMadeUp?: (address: Uint8Array) => void,
  ) {}

  nameAt(address: string): string | undefined {
    return this.#names.get(address);
  }

  async answer(query: Uint8Array): Promise<Uint8Array> {
    const labels: string[] = [];
    let at = HEADER_BYTES;
    for (let length; (length = query[at++]); at += length) {
      labels.push(String.fromCharCode(...query.subarray(at, at + length)));
    }
    const address = await this.#addressOf(labels.join(".").toLowerCase());
    const answer = address && query[at] === 0 && query[at + 1] === TYPE_A ? [...ANSWER_HEAD, ...address] : [];
    const flags = [0x85, address ? 0x80 : 0x80 | NO_SUCH_NAME];
    const counts = [0, 1, 0, answer.length > 0 ? 1 : 0, 0, 0, 0, 0];
    return Uint8Array.from([
      ...query.subarray(0, 2),
      ...flags,
      ...counts,
      ...query.subarray(HEADER_BYTES, at + 4),
      ...answer,
    ]);
  }

  async #addressOf(name: string): Promise<Uint8Array | undefined> {
    // A reverse lookup is not an attempt to reach a host, so it is not reported to Touba.
    if (this.#addresses.has(name) || name.endsWith(".arpa")) return this.#addresses.get(name);
    if (this.#names.size >= MAX_NAMES || !await this.isListed(name)) return undefined;
    const number = this.#names.size + 2;
    const address = Uint8Array.of(...MADE_UP_NETWORK, number >> 8, number & 0xff);
    this.onMadeUp?.(address);
    this.#addresses.set(name, address);
    this.#names.set(address.join("."), name);
    return address;
  }
}
