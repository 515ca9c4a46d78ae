/** `touba mcp serve` inside `touba exec`. A client starts one for each server, so it loads nothing of Touba. */

import { connectToOutside } from "./connect.ts";
import { findLink } from "./link.ts";

Deno.exit(await connectToOutside(findLink()!, Deno.args));
