import { main } from "./src/cli/main.ts";
import { HOST_ARGUMENT } from "./src/handlers/host/job.ts";

// A compiled executable has no other program to start, so it hosts `deno` handlers itself.
if (Deno.build.standalone && Deno.args[0] === HOST_ARGUMENT) await import("./src/handlers/host/main.ts");
else Deno.exit(await main(Deno.args));
