import type { CodeTable } from "../family.ts";

export const SECRET_CODES = {
  InvalidSecretsFile: "authority",
  InvalidSecretValue: "authority",
  SecretValueTooShort: "authority",
  SecretStoreNotIgnored: "authority",
  SecretRequiredButNotBound: "authority",
  SecretHandleRevoked: "authority",
  SecretHandleExpired: "authority",
  SecretNotResolved: "authority",
  OwnKeyMissing: "authority",
  SecretNotGrantedToAgent: "authority",
  SecretValueInResult: "authority",
  SecretValueInToolArguments: "authority",
  SecretValueInUserInteraction: "authority",
  SecretValueInAgentRequest: "authority",
} as const satisfies CodeTable;
