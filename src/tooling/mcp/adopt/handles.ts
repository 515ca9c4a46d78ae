import { isDistinctive } from "../../../core/authority/leaks/is_distinctive.ts";
import { readDotenv } from "../../../platform/secrets/dotenv.ts";
import { DEFAULT_STORE_PATH } from "../../../platform/secrets/store.ts";

/**
 * Where a handle's value comes from. A value that `mayBeId` is not watched for leaks, since ordinary results hold ids.
 */
export type HandleSource =
  & { mayBeId?: true }
  & (
    | { source: "touba_store"; value: string }
    | { source: "env"; name: string; optional?: true }
    | { source: "dotenv"; path: string; name: string }
  );

/** Gives each credential a unique handle. A credential that two servers share gets a single one. */
export class Handles {
  readonly #sources: Map<string, HandleSource | undefined>;

  /** `taken` has the handles of an earlier adoption, each with its source if that is known. */
  constructor(taken: Iterable<[string, HandleSource | undefined]>) {
    this.#sources = new Map(taken);
  }

  /** The first of `names`, as a handle, that is free or already stands for this source. */
  add(names: string[], source: HandleSource): string {
    const wanted = names.map(asHandle);
    for (let turn = 0;; turn++) {
      const handle = wanted[turn] ?? `${wanted.at(-1)}_${turn - wanted.length + 2}`;
      if (!this.#sources.has(handle)) this.#sources.set(handle, source);
      if (placeOf(this.#sources.get(handle)) === placeOf(source)) return handle;
    }
  }

  /** Whether a variable has the name of a handle, or holds one's value. No server's `env` may list it. */
  reserves(variable: string): boolean {
    return this.#sources.has(variable) ||
      this.#sources.values().some((each) => each && "name" in each && each.name === variable);
  }

  sourceOf(handle: string): HandleSource {
    return this.#sources.get(handle)!;
  }

  /** The handle's value, unless only the client has it. */
  valueOf(handle: string): string | undefined {
    const source = this.sourceOf(handle);
    if (source.source === "touba_store") return source.value;
    const value = source.source === "env" ? Deno.env.get(source.name) : readDotenv(source.path)?.get(source.name);
    return typeof value === "string" && value !== "" ? value : undefined;
  }

  isWatched(handle: string): boolean {
    const value = this.valueOf(handle);
    return !this.sourceOf(handle).mayBeId && (value === undefined || isDistinctive(value));
  }

  /** The handle's entry in a secrets profile. */
  profileEntry(handle: string): Record<string, unknown> {
    const { mayBeId, ...source } = this.sourceOf(handle);
    const place = source.source === "touba_store"
      ? { source: source.source, path: DEFAULT_STORE_PATH, name: handle }
      : source;
    return { ...place, watch: mayBeId ? "never" : "if_distinctive" };
  }
}

function placeOf(source: HandleSource | undefined): string {
  return JSON.stringify({ ...source, mayBeId: undefined, optional: undefined });
}

export function asHandle(name: string): string {
  return name.replace(/([a-z])([A-Z])/g, "$1_$2").toUpperCase().replace(/[^A-Z0-9]+/g, "_")
    .replace(/^_|_$/g, "").replace(/^(?![A-Z])/, "KEY_");
}
