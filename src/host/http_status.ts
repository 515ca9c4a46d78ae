import type { Code } from "../core/errors/codes.ts";

const STATUSES: Partial<Record<Code, number>> = {
  InvalidRequest: 400,
  NestingTooDeep: 400,
  Unauthenticated: 401,
  SignOnFailed: 401,
  WebhookSignatureInvalid: 401,
  WebhookTimestampOutOfRange: 401,
  HumanApprovalRoleRequired: 403,
  HumanApprovalSignerConflict: 403,
  OriginNotAllowed: 403,
  RightRequired: 403,
  RouteNotFound: 404,
  RunNotFound: 404,
  EntryNotFound: 404,
  MethodNotAllowed: 405,
  RequestTimeout: 408,
  AnswerNotRememberable: 409,
  IdempotencyKeyConflict: 409,
  EffectOutcomeUnknown: 409,
  HumanApprovalExpired: 409,
  RunAirMismatch: 409,
  RunAlreadyFinished: 409,
  RunInProgress: 409,
  RunNotResumable: 409,
  RunNotRetryable: 409,
  RunNotWaiting: 409,
  RequestBodyTooLarge: 413,
  EntryAmbiguous: 422,
  EntryInputSchemaInvalid: 422,
  InvalidSecretValue: 422,
  McpLoginFailed: 422,
  SecretValueInRequest: 422,
  SecretValueInUserInteraction: 422,
  SecretValueInResult: 422,
  ToolOutputSchemaInvalid: 422,
  ToolPayloadConstraintViolation: 422,
  ServerBusy: 429,
  TriggerDailyLimitReached: 429,
  JournalUnavailable: 503,
  ServerDraining: 503,
  SignOnUnavailable: 503,
};

/** The HTTP status of a refusal, for the API and the console. A code that is not listed is the server's own fault. */
export function statusOf(code: Code): number {
  return STATUSES[code] ?? 500;
}
