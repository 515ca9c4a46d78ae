import type { Caller } from "../core/authority/request.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import type { JsonDocument } from "../core/json/jsonc.ts";
import type { Secrets, SecretsView } from "../core/runtime/ports/secrets.ts";
import { readJson } from "../platform/files/read_json.ts";
import { identitiesSchema, type Oidc } from "./identities_file.ts";
import { FileWatch } from "./reload/file_watch.ts";
import { type Identity, may } from "./rights.ts";
import { isSignedOn, signedOnIdentity } from "./signed_on.ts";

/** The identities of a file, by the handle of each one's token, and its provider of single sign-on. */
export type IdentitiesDocument = JsonDocument<Map<string, Identity>> & { oidc?: Oidc };

export function readIdentities(file: string): IdentitiesDocument {
  const document = readJson(file, identitiesSchema, "InvalidIdentitiesFile");
  const identities = [...document.value.identities].map(([credential, { name, roles, may }]): [string, Identity] => [
    credential,
    { subject_ref: name, roles, may, credential },
  ]);
  return { ...document, value: new Map(identities), oidc: document.value.oidc };
}

/** The identities that are in force. The file is read on first use, so a run that has no caller does not need it. */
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

/** The caller with its current roles, or `undefined` if it may no longer start runs. */
export function currentCaller(caller: Caller, secrets: Secrets, identities?: Identities): Caller | undefined {
  const { credential, initiator } = caller;
  if (credential === undefined) return caller;
  if (!identities) return tokenStands(secrets.current(), credential) ? caller : undefined;
  const identity = identityOf(credential, secrets, identities.document);
  const isSame = identity !== undefined && identity.subject_ref === initiator;
  return isSame && may(identity, "start") ? { ...caller, roles: identity.roles } : undefined;
}

/** The identity that a credential stands for now, or `undefined` if it was withdrawn or removed from the file. */
export function identityOf(credential: string, secrets: Secrets, document: IdentitiesDocument): Identity | undefined {
  if (isSignedOn(credential)) return signedOnIdentity(document.oidc, credential);
  return tokenStands(secrets.current(), credential) ? document.value.get(credential) : undefined;
}

/**
 * An unset variable does not count as a withdrawal: an approver's shell lacks the tokens in the server's environment.
 */
function tokenStands(view: SecretsView, handle: string): boolean {
  try {
    view.resolve(handle, Date.now());
    return true;
  } catch (thrown) {
    if (thrown instanceof ToubaError) return thrown.facts.source === "env";
    throw thrown;
  }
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
