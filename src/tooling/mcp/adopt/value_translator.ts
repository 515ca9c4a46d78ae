import { basename } from "node:path";
import { homeFolder } from "../../../platform/files/home_folder.ts";
import { objectOf } from "../../../platform/mcp/protocol.ts";
import { type ClientConfig, type ClientEntry, inputOf, invalidEntry } from "./client_config.ts";
import { findCredentials, holdsCredential, namesCredential } from "./find_credentials.ts";
import { asHandle, type Handles, type HandleSource } from "./handles.ts";

/** A part of a value that only the client can fill in, such as `${GITHUB_TOKEN}` or `${input:token}`. */
interface Reference {
  written: string;
  /** The variable in which the client can give it to Touba. */
  variable: string;
  fallback: string | undefined;
  isPassword: boolean;
}

const PROJECT_VARIABLES = ["PWD", "CLAUDE_PROJECT_DIR"];

/** Translates one entry's values for a manifest: each credential becomes `{HANDLE}`, and each reference its value. */
export class ValueTranslator {
  readonly secrets = new Set<string>();
  /** The variables that the client must still pass, now to Touba, each with the reference that fills it in. */
  readonly fromClient = new Map<string, string>();
  /** The references whose present values the manifest holds from now on. */
  readonly fixed = new Set<string>();

  constructor(
    private readonly config: ClientConfig,
    private readonly entry: ClientEntry,
    private readonly handles: Handles,
  ) {}

  /** `name` is the variable, header or flag whose value `text` is. */
  translate(text: string, name = ""): string {
    if (this.followsProject(text)) throw followsOpenProject();
    const pieces = this.#split(text);
    if (pieces.length === 1) return this.#hideCredentials(pieces[0] as string, name);
    return pieces.map((piece, index) => {
      if (typeof piece === "string") return this.#hideCredentials(piece, "");
      const label = /([\w-]+)"?[=:] *"?(?:Bearer +)?$/.exec(pieces[index - 1] as string)?.[1] ?? name;
      const before = pieces.slice(0, index).map((each) => typeof each === "string" ? each : "x").join("");
      const isPassword = /:\/\/[^/]*:$/.test(before) && !before.includes("@");
      return this.#resolve(piece, label, isPassword, text === piece.written);
    }).join("");
  }

  /** Whether a variable's value is no credential, and is known only to the client that starts the server. */
  isClientSetting(text: string, name: string): boolean {
    const pieces = this.#split(text);
    const isHarmless = (piece: string | Reference): boolean =>
      typeof piece === "string" ? findCredentials(piece).length === 0 : !isCredential(piece, name);
    return pieces.length > 1 && pieces.every(isHarmless) && findCredentials(this.valueNow(text)).length === 0;
  }

  /** What the client would give for `text` now, as far as this shell knows. */
  valueNow(text: string): string {
    return this.#split(text).map((piece) => typeof piece === "string" ? piece : valueOf(piece) ?? "").join("");
  }

  /** Whether `text` is another folder in each project that the client opens. */
  followsProject(text: string): boolean {
    return this.entry.project === undefined &&
      this.#split(text).some((piece) => typeof piece !== "string" && PROJECT_VARIABLES.includes(piece.variable));
  }

  /** Gives the placeholder for a credential. A variable keeps its own name as its handle where it can. */
  handleFor(source: HandleSource, name: string, isWhole = true): string {
    const own = /^[A-Z][A-Z0-9_]*$/.test(name) && isWhole && !this.#plainText.includes(`{${name}}`) ? [name] : [];
    const word = /^(authorization|)$/i.test(name) ? "token" : name;
    const handle = this.handles.add([...own, `${this.entry.name}_${word}`], source);
    this.secrets.add(handle);
    return `{${handle}}`;
  }

  /**
   * The entry without the references that the client fills in. A server may expand `${NAME}` itself; Touba must not.
   */
  get #plainText(): string {
    const { references } = this.config.client;
    const text = JSON.stringify(this.entry.fields);
    return references ? text.replace(references, (written) => this.#isLeftToServer(written) ? written : "") : text;
  }

  /** Whether the client passes a reference on as it is, to a server whose entry gives it that variable. */
  #isLeftToServer(written: string): boolean {
    const variable = /^\$\{(\w+)\}$/.exec(written)?.[1];
    if (!variable || !this.config.client.keepsUnsetReferences || Deno.env.has(variable)) return false;
    const own = objectOf(this.entry.fields.env)[variable];
    return typeof own === "string" && !own.includes(written);
  }

  /** Splits into alternating text and references, starting and ending with text. Folders are already filled in. */
  #split(text: string): (string | Reference)[] {
    const { references, name } = this.config.client;
    const pieces: (string | Reference)[] = [];
    let [plain, from] = ["", 0];
    for (const { 0: written, index, groups = {} } of references ? text.matchAll(references) : []) {
      if (this.#isLeftToServer(written)) continue;
      const { variable, fallback, input, folder } = groups;
      plain += text.slice(from, index);
      from = index + written.length;
      if (folder !== undefined) {
        plain += this.#folder(folder);
        continue;
      }
      if (variable === undefined && input === undefined) {
        const shown = findCredentials(written).length > 0 ? "a reference" : written;
        throw invalidEntry(`it has ${shown}, and Touba does not know what ${name} puts there`, "write the value");
      }
      const asked = input === undefined ? undefined : inputOf(this.config, input);
      pieces.push(plain, {
        written,
        variable: variable ?? asHandle(input!),
        fallback: typeof asked?.default === "string" ? asked.default : fallback,
        isPassword: asked?.password === true,
      });
      plain = "";
    }
    return [...pieces, plain + text.slice(from)];
  }

  #folder(name: string): string {
    if (!name.startsWith("workspaceFolder")) return name === "userHome" ? homeFolder() : "/";
    const { project } = this.entry;
    if (project === undefined) throw followsOpenProject();
    return name === "workspaceFolder" ? project : basename(project);
  }

  #hideCredentials(text: string, name: string): string {
    let [hidden, from] = ["", 0];
    for (const span of findCredentials(text, name)) {
      const value = text.slice(span.start, span.end);
      const isWhole = value === text;
      const source: HandleSource = { source: "touba_store", value, ...span.mayBeId && { mayBeId: true } };
      const word = isWhole || namesCredential(name) ? name : (span.name ?? "").toLowerCase();
      hidden += text.slice(from, span.start) + this.handleFor(source, word, isWhole);
      from = span.end;
    }
    return hidden + text.slice(from);
  }

  #resolve(reference: Reference, label: string, isPassword: boolean, isWhole: boolean): string {
    const { written, variable, fallback } = reference;
    const value = valueOf(reference);
    if (isPassword || isCredential(reference, label)) {
      // A default that is written in the reference is itself a key, and cannot stay in the client's file.
      if (fallback && written.includes(`:-${fallback}`)) {
        this.fixed.add(variable);
        return this.handleFor({ source: "touba_store", value: value! }, variable, isWhole || label !== variable);
      }
      this.fromClient.set(variable, written);
      const name = /^[A-Z]/.test(label) && !/[a-z]/.test(label) ? label : variable;
      const isOptional = value === undefined || fallback === "";
      const source: HandleSource = { source: "env", name: variable, ...isOptional && { optional: true } };
      return this.handleFor(source, name, isWhole || label !== name);
    }
    if (value === undefined) {
      const help = `set the variable ${variable} for this command`;
      throw invalidEntry(`${written} has no value here, and the manifest must hold it`, help);
    }
    this.fixed.add(written);
    return value;
  }
}

export function followsOpenProject(): Error {
  return invalidEntry(
    "it is given whichever project is open, and a manifest names one",
    "write that folder's whole path in its place, or move the entry to the project's own configuration",
  );
}

function isCredential(reference: Reference, label: string): boolean {
  const names = label ? [reference.variable, label] : [reference.variable];
  const values = [valueOf(reference), ...reference.fallback ? [reference.fallback] : []];
  return reference.isPassword || values.some((value) => names.some((name) => holdsCredential(name, value)));
}

function valueOf({ variable, fallback }: Reference): string | undefined {
  return Deno.env.get(variable) || fallback;
}
