import { dirname, isAbsolute, join } from "node:path";
import { collect } from "../../core/authority/grants/preflight.ts";
import { isDistinctive } from "../../core/authority/leaks/is_distinctive.ts";
import { LeakGuard } from "../../core/authority/leaks/leak_guard.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { Secrets, SecretsView } from "../../core/runtime/ports/secrets.ts";
import { absolutePath } from "../files/absolute_path.ts";
import { WatchedFile } from "../files/watched_file.ts";
import { type DotenvValues, readDotenv } from "./dotenv.ts";
import { holderOf, ownEntryName, ownKeyMissing, STORE_KEY_VARIABLE, unseal } from "./own_keys.ts";
import { type Profile, type ProfileEntry, readProfile } from "./profile.ts";
import { type HandleLookup, noProfile, resolveHandle } from "./resolve_handle.ts";
import { SecretCommand } from "./secret_command.ts";
import { readStore, setCommand } from "./store.ts";

export interface OwnKey {
  handle: string;
  file: string;
  name: string;
}

export interface ProfileSecrets extends Secrets {
  /** The absolute path of every store and dotenv file that the profile names. */
  readonly files: string[];
  /** The absolute path of every program and script that it runs for a value. */
  readonly programs: string[];
  /** The profile's handles and the variables that it reads, none of which a binding may pass on from the host. */
  readonly variables: ReadonlySet<string>;
  /** Where people add their own keys, if a console is served. */
  keysPage?: string;
  /** The handles that are `per_identity`, each with its store and its name there. */
  ownKeys(): OwnKey[];
  /** Adds to the leak guard a value that no profile names, such as an OAuth token. */
  watch(handle: string, value: string): void;
}

/** The secrets of the profile given to `--secrets`, which is read at once. With none, no handle resolves. */
export function openSecrets(profilePath: string | undefined): ProfileSecrets {
  if (profilePath !== undefined) return new LiveSecrets(profilePath);
  const watched = new WatchedValues();
  const current = (): SecretsView => ({ guard: watched.guard, resolve: noProfile });
  return {
    files: [],
    programs: [],
    variables: new Set([STORE_KEY_VARIABLE]),
    ownKeys: () => [],
    current,
    watch: (handle, value) => watched.add(handle, value),
  };
}

/** A key that was rotated away may still work. Tokens are refreshed without end, though, and each one slows the scan. */
export const MAX_VALUES_A_HANDLE = 32;

/** The values that the secret scan looks for. */
class WatchedValues {
  /** By handle, the least recently seen first. */
  readonly #values = new Map<string, Set<string>>();
  #guard: LeakGuard | undefined;
  #sharedGuard: LeakGuard | undefined;

  /** With `shared`, these are one identity's own keys. */
  constructor(private readonly shared?: WatchedValues) {
    const storeKey = Deno.env.get(STORE_KEY_VARIABLE)?.trim() ?? "";
    if (!shared && isDistinctive(storeKey)) this.add(STORE_KEY_VARIABLE, storeKey);
  }

  add(handle: string, value: string | undefined): void {
    if (!value) return;
    const values = this.#values.get(handle) ?? new Set();
    if (!values.delete(value)) this.#guard = undefined;
    this.#values.set(handle, values.add(value));
    if (values.size > MAX_VALUES_A_HANDLE) values.delete(values.values().next().value!);
  }

  get guard(): LeakGuard {
    if (this.#guard && this.#sharedGuard === this.shared?.guard) return this.#guard;
    this.#sharedGuard = this.shared?.guard;
    const handles = new Map<string, string>();
    for (const [handle, values] of this.#values) {
      for (const value of values) if (!handles.has(value)) handles.set(value, handle);
    }
    return this.#guard = new LeakGuard([...handles].map(([value, handle]) => [handle, value]), this.#sharedGuard);
  }
}

type NamedEntry = Exclude<ProfileEntry, { source: "command" }>;
type SourceFile = WatchedFile<DotenvValues | undefined>;
/** A file that holds values, or a variable that holds one. */
type Origin = SourceFile | { current(): string | undefined };

class LiveSecrets implements ProfileSecrets {
  readonly files: string[] = [];
  readonly programs: string[] = [];
  readonly variables = new Set([STORE_KEY_VARIABLE]);
  keysPage: string | undefined;
  readonly #profileFile: WatchedFile<Profile>;
  readonly #sources = new Map<string, SourceFile>();
  readonly #watched = new WatchedValues();
  readonly #watchedFor = new Map<string, WatchedValues>();
  #watchedStores = new WeakSet<DotenvValues>();
  #profile: Profile | undefined;
  readonly #commands = new Map<string, { entry: ProfileEntry; command: SecretCommand }>();
  #lookups: { handle: string; entry: NamedEntry; file?: string; origin: Origin }[] = [];
  #origins: Origin[] = [];
  /** The view is cached until one of its sources changes, so that a call costs no more with many handles. */
  #last: { readings: unknown[]; view: SecretsView } | undefined;

  constructor(profilePath: string) {
    this.#profileFile = new WatchedFile(profilePath, readProfile);
    this.#currentProfile();
  }

  current(identity?: string): SecretsView {
    const view = this.#sharedView();
    const own = identity === undefined ? undefined : this.#watchedFor.get(identity);
    if (!own) return view;
    return {
      ...view,
      get guard(): LeakGuard {
        return own.guard;
      },
    };
  }

  #sharedView(): SecretsView {
    const profile = this.#currentProfile();
    const readings = [profile, ...this.#origins.map((origin) => origin.current())];
    const last = this.#last;
    if (last && readings.every((reading, index) => reading === last.readings[index])) return last.view;
    const view = this.#viewOf(profile, new Map(this.#origins.map((origin, index) => [origin, readings[index + 1]])));
    this.#last = { readings, view };
    return view;
  }

  watch(handle: string, value: string): void {
    this.#watched.add(handle, value);
  }

  isPerIdentity(handle: string): boolean {
    return isPerIdentity(this.#profile!.value.secrets.get(handle));
  }

  ownKeys(): OwnKey[] {
    this.#currentProfile();
    return this.#lookups.filter(({ entry }) => isPerIdentity(entry))
      .map(({ handle, entry: { name }, file }) => ({ handle, name, file: file! }));
  }

  #viewOf(profile: Profile, readings: Map<Origin, unknown>): SecretsView {
    const found = new Map<string, (identity?: string) => HandleLookup>();
    for (const { handle, entry, file, origin } of this.#lookups) {
      const values = file === undefined ? undefined : readings.get(origin) as DotenvValues | undefined;
      if (isPerIdentity(entry)) {
        this.#watchOwnKeys(values);
        found.set(
          handle,
          (identity) => ({
            entry,
            file,
            value: this.#ownValue({ handle, name: entry.name, file: file! }, values, identity),
          }),
        );
        continue;
      }
      const value = file === undefined ? readings.get(origin) as string | undefined : values?.get(entry.name);
      if (value instanceof ToubaError) throw value;
      found.set(handle, () => ({ entry, file, value, isFileMissing: file !== undefined && values === undefined }));
      this.#watchAsAsked(handle, entry, value);
    }
    const watched = this.#watched;
    return {
      // A command's value is known only once it has been resolved.
      get guard(): LeakGuard {
        return watched.guard;
      },
      resolve: (handle, now, identity) =>
        resolveHandle(profile, handle, () => found.get(handle)?.(identity) ?? this.#run(handle), now),
      isFixed: (handle) => found.has(handle),
    };
  }

  #run(handle: string): HandleLookup {
    const { entry, command } = this.#commands.get(handle)!;
    const value = command.value();
    if (typeof value !== "string") return { entry, ...value };
    this.#watchAsAsked(handle, entry, value);
    return { entry, value };
  }

  #watchAsAsked(handle: string, { watch }: ProfileEntry, value: string | undefined): void {
    if (watch === "if_distinctive" ? isDistinctive(value ?? "") : watch !== "never") this.#watched.add(handle, value);
  }

  #ownValue({ handle, name, file }: OwnKey, store: DotenvValues | undefined, identity: string | undefined): string {
    const sealed = identity ? store?.get(ownEntryName({ name, identity })) : undefined;
    if (typeof sealed === "string") return unseal({ name, identity: identity! }, sealed);
    throw ownKeyMissing(`key for ${handle}`, identity, this.keysPage, setCommand(name, file));
  }

  /** An ordinary word is not watched, since its owner's harmless results would be refused for containing it. */
  #watchOwnKeys(store: DotenvValues | undefined): void {
    if (!store || this.#watchedStores.has(store)) return;
    this.#watchedStores.add(store);
    const handles = new Map(this.ownKeys().map(({ name, handle }) => [name, handle]));
    for (const sealed of store.values()) {
      const holder = typeof sealed === "string" ? holderOf(sealed) : undefined;
      if (!holder || !handles.has(holder.name)) continue;
      // A value that cannot be decrypted is skipped here, and refused when its owner calls.
      const value = collect([], () => unseal(holder, sealed as string));
      if (!value || !isDistinctive(value)) continue;
      const own = this.#watchedFor.get(holder.identity) ?? new WatchedValues(this.#watched);
      this.#watchedFor.set(holder.identity, own);
      own.add(handles.get(holder.name)!, value);
    }
  }

  #currentProfile(): Profile {
    const profile = this.#profileFile.current();
    if (profile === this.#profile) return profile;
    this.#lookups = [...profile.value.secrets].flatMap(([handle, entry]) => {
      this.variables.add(handle);
      if (entry.source === "command") {
        // An unchanged command keeps its cached value, so that editing another entry does not make a vault prompt
        // again.
        if (JSON.stringify(this.#commands.get(handle)?.entry) === JSON.stringify(entry)) return [];
        const command = new SecretCommand(entry, absolutePath(dirname(profile.file)));
        this.#commands.set(handle, { entry, command });
        this.programs.push(...command.files);
        return [];
      }
      if (entry.source !== "touba_store") this.variables.add(entry.name);
      if (entry.source === "env") return { handle, entry, origin: { current: () => Deno.env.get(entry.name) } };
      const file = isAbsolute(entry.path) ? entry.path : join(dirname(profile.file), entry.path);
      return { handle, entry, file, origin: this.#sourceFile(entry.source, file) };
    });
    this.#origins = [...new Set(this.#lookups.map(({ origin }) => origin))];
    this.#watchedStores = new WeakSet();
    return this.#profile = profile;
  }

  #sourceFile(kind: "touba_store" | "dotenv", file: string): SourceFile {
    const path = absolutePath(file);
    if (!this.files.includes(path)) this.files.push(path);
    const key = `${kind} ${path}`;
    if (!this.#sources.has(key)) {
      this.#sources.set(key, new WatchedFile(file, kind === "dotenv" ? readDotenv : readStore));
    }
    return this.#sources.get(key)!;
  }
}

function isPerIdentity(entry: ProfileEntry | undefined): boolean {
  return entry?.source === "touba_store" && entry.per_identity === true;
}
