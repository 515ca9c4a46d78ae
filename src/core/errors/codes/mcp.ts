import type { CodeTable } from "../family.ts";

export const MCP_CODES = {
  McpToolChanged: "authority",
  McpLoginRequired: "authority",
  McpToolMissing: "handler",
  McpProtocolError: "handler",
  McpContentUnsupported: "handler",
  McpServerUnreachable: "handler",
  McpPackageNotInstalled: "handler",
  McpLoginFailed: "handler",
  McpSchemaUnsupported: "business",
  McpFeatureUnsupported: "business",
  McpToolNameConflict: "business",
  McpServerNotFound: "business",
  McpServerNotPinned: "business",
  McpToolNotPinned: "business",
  InvalidMcpPins: "business",
  InvalidMcpClientConfig: "business",
  McpAdoptionNotFound: "business",
} as const satisfies CodeTable;
