/**
 * Test handlers and agents without running Touba.
 *
 * @module
 */

export { callHandler, type TestCall } from "./call_handler.ts";
export { createScriptedDecisionProvider } from "./scripted_provider.ts";
