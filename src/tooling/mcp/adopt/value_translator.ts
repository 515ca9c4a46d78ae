import { basename } from "node:path";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import type { ClientConfig, ClientEntry } from "./client_config.ts";
import { findCredentials, namesCredential } from "./find_credentials.ts";
import { asHandle, type Handles, type Source } from "./handles.ts";

/** `${NAME}`, `${NAME:-default}`, `${env:NAME}` or `${input:id}`. */
const REFERENCE = /(\$\{[^}]+\})/;
const PARTS = /^\$\{(?:(?<kind>env|input):)?(?<name>[^}]+?)(?::-(?<fallback>[^}]*))?\}$/;

/** Turns the values of one entry into a manifest's: each credential becomes `{HANDLE}`, and each reference its value. */
export class ValueTranslator {
  readonly secrets = new Set<string>();
  /** The variables that the client must go on giving, now to Touba, each with the reference that fills it in. */
  readonly fromClient = new Map<string, string>();

  constructor(
    private readonly config: ClientConfig,
    private readonly entry: ClientEntry,
    private readonly handles: Handles,
  ) {}

  /** `name` is the variable, header or flag whose value `text` is. */
  translate(text: string, name = ""): string {
    const expanded = this.withFolders(text);
    const pieces = this.config.hasVariables ? expanded.split(REFERENCE) : [expanded];
    if (pieces.length === 1) return this.#hideCredentials(expanded, name);
    return pieces.map((piece, index) => {
      if (index % 2 === 0) return this.#hideCredentials(piece, "");
      const label = /([\w-]+)"?[=:] *"?(?:Bearer +)?$/.exec(pieces[index - 1]!)?.[1] ?? name;
      return this.#resolve(piece, label, /:\/\/[^/]*:$/.test(pieces.slice(0, index).join("")));
    }).join("");
  }

  /** Whether a variable's value is no credential, and is known only to the client that starts the server. */
  isClientSetting(text: string, name: string): boolean {
    const pieces = this.config.hasVariables ? this.withFolders(text).split(REFERENCE) : [];
    const isHarmless = (piece: string, index: number): boolean =>
      index % 2 === 0 ? findCredentials(piece).length === 0 : !this.#isCredential(piece, name);
    return pieces.length > 1 && pieces.every(isHarmless);
  }

  /** What the client would give for `text` now, as far as this shell knows. */
  valueNow(text: string): string {
    return this.withFolders(text).replace(new RegExp(REFERENCE, "g"), (reference) => valueOf(reference) ?? "");
  }

  withFolders(text: string): string {
    if (!this.config.hasVariables) return text;
    const { workspace } = this.entry;
    const folders: Record<string, string | undefined> = {
      "${workspaceFolder}": workspace,
      "${workspaceFolderBasename}": basename(workspace),
      "${userHome}": Deno.env.get("HOME") ?? Deno.env.get("USERPROFILE"),
      "${pathSeparator}": "/",
      "${/}": "/",
    };
    return text.replace(new RegExp(REFERENCE, "g"), (reference) => folders[reference] ?? reference);
  }

  /** Gives the placeholder for a credential. A variable keeps its own name as its handle where it can. */
  handleFor(source: Source, name: string): string {
    const own = /^[A-Z][A-Z0-9_]*$/.test(name) ? [name] : [];
    const word = /^(authorization|)$/i.test(name) ? "token" : name;
    const handle = this.handles.add([...own, `${this.entry.name}_${word}`], source);
    this.secrets.add(handle);
    return `{${handle}}`;
  }

  #hideCredentials(text: string, name: string): string {
    let [hidden, from] = ["", 0];
    for (const span of findCredentials(text, name)) {
      const value = text.slice(span.start, span.end);
      const isWhole = value === text || namesCredential(name);
      hidden += text.slice(from, span.start);
      hidden += this.handleFor({ source: "touba_store", value }, isWhole ? name : (span.name ?? "").toLowerCase());
      from = span.end;
    }
    return hidden + text.slice(from);
  }

  #isCredential(reference: string, label: string): boolean {
    const { kind, name, fallback = "" } = partsOf(reference);
    if (kind === "input" && this.config.passwords.includes(name)) return true;
    const values = [valueOf(reference) ?? "", fallback];
    return [name, label].some(namesCredential) || values.some((value) => findCredentials(value).length > 0);
  }

  #resolve(reference: string, label: string, isPassword: boolean): string {
    const { variable, fallback } = partsOf(reference);
    const value = valueOf(reference);
    if (isPassword || this.#isCredential(reference, label)) {
      // A default is itself a key, and cannot stay in the client's file.
      if (fallback) return this.handleFor({ source: "touba_store", value: value! }, variable);
      this.fromClient.set(variable, reference);
      return this.handleFor(
        { source: "env", name: variable },
        /^[A-Z]/.test(label) && !/[a-z]/.test(label) ? label : variable,
      );
    }
    if (value !== undefined) return value;
    throw new ToubaError("InvalidMcpClientConfig", `${reference} has no value here, and the manifest must hold it`, {
      help: `set the variable ${variable} for this command`,
    });
  }
}

function partsOf(reference: string): { kind?: string; name: string; fallback?: string; variable: string } {
  const { kind, name = "", fallback } = PARTS.exec(reference)!.groups!;
  return { kind, name, fallback, variable: /^[A-Za-z_]\w*$/.test(name) && kind !== "input" ? name : asHandle(name) };
}

function valueOf(reference: string): string | undefined {
  const { variable, fallback } = partsOf(reference);
  return Deno.env.get(variable) || fallback;
}
