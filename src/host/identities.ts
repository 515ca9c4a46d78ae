import type { Caller } from "../core/authority/request.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import type { JsonDocument } from "../core/json/jsonc.ts";
import type { Secrets, SecretsView } from "../core/runtime/ports/secrets.ts";
import { readJson } from "../platform/files/read_json.ts";
import { identitiesSchema } from "./identities_file.ts";
import { FileWatch } from "./reload/file_watch.ts";
import { type Identity, may } from "./rights.ts";

/** The identities of a file, by the handle of each one's token. */
export type IdentitiesDocument = JsonDocument<Map<string, Identity>>;

export function readIdentities(file: string): IdentitiesDocument {
  const document = readJson(file, identitiesSchema, "InvalidIdentitiesFile");
  const identities = [...document.value.identities].map(([credential, { name, roles, may }]): [string, Identity] => [
    credential,
    { subject_ref: name, roles, may, credential },
  ]);
  return { ...document, value: new Map(identities) };
}

/** The identities that are in force. The file is first read when one is needed, so a run that has no caller needs none. */
export class Identities {
  readonly watch: FileWatch;
  #document: IdentitiesDocument | undefined;

  constructor(readonly file: string) {
    this.watch = new FileWatch(file);
  }

  get document(): IdentitiesDocument {
    return this.#document ??= readIdentities(this.file);
  }

  set document(document: IdentitiesDocument) {
    this.#document = document;
  }
}

/** A caller as the identities stand now, or `undefined` if it may start nothing any more. */
export function currentCaller(caller: Caller, secrets: Secrets, identities?: Identities): Caller | undefined {
  const { credential, initiator } = caller;
  if (credential === undefined) return caller;
  if (usableValue(secrets.current(), credential) === undefined) return undefined;
  if (!identities) return caller;
  const identity = identities.document.value.get(credential);
  const isSame = identity !== undefined && identity.subject_ref === initiator;
  return isSame && may(identity, "start") ? { ...caller, roles: identity.roles } : undefined;
}

/** A handle's value, unless it is revoked, expired or unset. */
export function usableValue(view: SecretsView, handle: string): string | undefined {
  try {
    return view.resolve(handle, Date.now()).trim();
  } catch (thrown) {
    if (thrown instanceof ToubaError) return undefined;
    throw thrown;
  }
}
