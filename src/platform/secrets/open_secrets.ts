import { dirname, isAbsolute, join } from "node:path";
import { isDistinctive } from "../../core/authority/leaks/is_distinctive.ts";
import { LeakGuard } from "../../core/authority/leaks/leak_guard.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { Secrets, SecretsView } from "../../core/runtime/ports/secrets.ts";
import { absolutePath } from "../files/absolute_path.ts";
import { WatchedFile } from "../files/watched_file.ts";
import { type DotenvValues, readDotenv } from "./dotenv.ts";
import { type Profile, type ProfileEntry, readProfile } from "./profile.ts";
import { type Found, noProfile, resolveHandle } from "./resolve_handle.ts";
import { SecretCommand } from "./secret_command.ts";
import { readStore } from "./store.ts";

export interface ProfileSecrets extends Secrets {
  /** The absolute path of every store and dotenv file that the profile names. */
  readonly files: string[];
  /** The absolute path of every program and script that it runs for a value. */
  readonly programs: string[];
  /** The profile's handles and the variables that it reads, none of which a binding may pass on from the host. */
  readonly variables: ReadonlySet<string>;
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
    variables: new Set(),
    current,
    watch: (handle, value) => watched.add(handle, value),
  };
}

/** Handles by value. A key that was rotated away may still open doors, so none is ever forgotten. */
class WatchedValues {
  readonly #handles = new Map<string, string>();
  #guard: LeakGuard | undefined;

  add(handle: string, value: string | undefined): void {
    if (!value || this.#handles.has(value)) return;
    this.#handles.set(value, handle);
    this.#guard = undefined;
  }

  get guard(): LeakGuard {
    return this.#guard ??= new LeakGuard([...this.#handles].map(([value, handle]) => [handle, value]));
  }
}

type NamedEntry = Exclude<ProfileEntry, { source: "command" }>;
type SourceFile = WatchedFile<DotenvValues | undefined>;

class LiveSecrets implements ProfileSecrets {
  readonly files: string[] = [];
  readonly programs: string[] = [];
  readonly variables = new Set<string>();
  readonly #profileFile: WatchedFile<Profile>;
  readonly #sources = new Map<string, SourceFile>();
  readonly #watched = new WatchedValues();
  #profile: Profile | undefined;
  readonly #commands = new Map<string, { entry: ProfileEntry; command: SecretCommand }>();
  #lookups: { handle: string; entry: NamedEntry; file?: string; source?: SourceFile }[] = [];

  constructor(profilePath: string) {
    this.#profileFile = new WatchedFile(profilePath, readProfile);
    this.#currentProfile();
  }

  current(): SecretsView {
    const profile = this.#currentProfile();
    const contents = new Map<SourceFile, DotenvValues | undefined>();
    const found = new Map<string, Found>();
    for (const { handle, entry, file, source } of this.#lookups) {
      if (source && !contents.has(source)) contents.set(source, source.current());
      const values = source && contents.get(source);
      const value = source ? values?.get(entry.name) : Deno.env.get(entry.name);
      if (value instanceof ToubaError) throw value;
      found.set(handle, { entry, file, value, isFileMissing: source !== undefined && values === undefined });
      const isWatched = entry.watch === "if_distinctive" ? isDistinctive(value ?? "") : entry.watch !== "never";
      if (isWatched) this.#watched.add(handle, value);
    }
    const watched = this.#watched;
    return {
      // A command's value is known only once it has been resolved.
      get guard(): LeakGuard {
        return watched.guard;
      },
      resolve: (handle, now) => resolveHandle(profile, handle, () => found.get(handle) ?? this.#run(handle), now),
    };
  }

  watch(handle: string, value: string): void {
    this.#watched.add(handle, value);
  }

  #run(handle: string): Found {
    const { entry, command } = this.#commands.get(handle)!;
    const value = command.value();
    if (typeof value !== "string") return { entry, ...value };
    this.#watched.add(handle, value);
    return { entry, value };
  }

  #currentProfile(): Profile {
    const profile = this.#profileFile.current();
    if (profile === this.#profile) return profile;
    this.#lookups = [...profile.value.secrets].flatMap(([handle, entry]) => {
      this.variables.add(handle);
      if (entry.source === "command") {
        // An edit to another entry must not make a vault ask its owner again.
        if (JSON.stringify(this.#commands.get(handle)?.entry) === JSON.stringify(entry)) return [];
        const command = new SecretCommand(entry, absolutePath(dirname(profile.file)));
        this.#commands.set(handle, { entry, command });
        this.programs.push(...command.files);
        return [];
      }
      if (entry.source !== "touba_store") this.variables.add(entry.name);
      if (entry.source === "env") return { handle, entry };
      const file = isAbsolute(entry.path) ? entry.path : join(dirname(profile.file), entry.path);
      return { handle, entry, file, source: this.#sourceFile(entry.source, file) };
    });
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
