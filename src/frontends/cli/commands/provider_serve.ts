import { serveProvider } from "../../../platform/providers/serve_provider.ts";
import { defineCommand } from "../command.ts";

export default defineCommand({ operands: [], flags: {}, example: "touba provider serve", run: serveProvider });
