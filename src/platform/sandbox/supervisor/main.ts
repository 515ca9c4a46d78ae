/** The program that Touba starts for a `deno` handler. It imports nothing but its siblings and the SDK. */

import { JOB_VARIABLE } from "./job.ts";
import { superviseHandler } from "./supervise_handler.ts";

await superviseHandler(JSON.parse(Deno.env.get(JOB_VARIABLE)!));
