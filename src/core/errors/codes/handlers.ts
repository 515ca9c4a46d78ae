import type { CodeTable } from "../family.ts";

export const HANDLER_CODES = {
  ToolHandlerProcessError: "handler",
  ProcessLimitReached: "handler",
  ToolHandlerSdkMissing: "handler",
  ToolHandlerTimeout: "handler",
  ToolHandlerNonZeroExit: "handler",
  ToolHandlerOutputTooLarge: "handler",
  ToolHandlerInvalidJson: "handler",
  ToolHandlerInvalidResponse: "handler",
  ToolHandlerReportedError: "handler",
  ToolHandlerPayloadTooLarge: "handler",
  ToolHandlerSandboxAccessDenied: "handler",
  HandlerResourceLimitExceeded: "handler",
  HandlerSandboxScopeUnsupported: "authority",
  HandlerSandboxUnavailable: "authority",
  InvalidPackageJson: "business",
} as const satisfies CodeTable;
