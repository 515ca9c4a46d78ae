import { DEFAULT_STORE_PATH } from "../../../platform/secrets/store.ts";

/** Where a handle's value is. */
export type Source =
  | { source: "touba_store"; value: string }
  | { source: "env"; name: string }
  | { source: "dotenv"; path: string; name: string };

/** Gives each credential a handle that no other has, and one handle to a credential that two servers share. */
export class Handles {
  readonly #sources: Map<string, Source | undefined>;

  /** `taken` has the handles of an earlier adoption, each with its source if that is known. */
  constructor(taken: Iterable<[string, Source | undefined]>) {
    this.#sources = new Map(taken);
  }

  /** The first of `names`, as a handle, that is free or already stands for this source. */
  add(names: string[], source: Source): string {
    const wanted = names.map(asHandle);
    for (let turn = 0;; turn++) {
      const handle = wanted[turn] ?? `${wanted.at(-1)}_${turn - wanted.length + 2}`;
      if (!this.#sources.has(handle)) this.#sources.set(handle, source);
      if (JSON.stringify(this.#sources.get(handle)) === JSON.stringify(source)) return handle;
    }
  }

  sourceOf(handle: string): Source {
    return this.#sources.get(handle)!;
  }

  /** As a secrets profile writes it. */
  profileEntry(handle: string): Record<string, string> {
    const source = this.sourceOf(handle);
    return source.source === "touba_store" ? { source: source.source, path: DEFAULT_STORE_PATH, name: handle } : source;
  }
}

export function asHandle(name: string): string {
  return name.replace(/([a-z])([A-Z])/g, "$1_$2").toUpperCase().replace(/[^A-Z0-9]+/g, "_")
    .replace(/^_|_$/g, "").replace(/^(?![A-Z])/, "KEY_");
}
