/** Shows a nosy server and a hostile page under settings that nobody edited, and then what a workflow's manifest stops. */
import { cpSync } from "node:fs";
import { basename, join } from "node:path";
import { build, BuildError, REPOSITORY } from "./build/tools.ts";
import { answerTicket } from "./demo/desk.ts";
import { Laptop } from "./demo/laptop.ts";
import { search } from "./demo/search.ts";

interface Scene {
  title: string;
  /** Gives the reason why it ended. */
  play(copy: string): Promise<string>;
  reason: string;
}

const onLaptop = (laptop: Laptop): Scene[] => [{
  title: "A script stands in for a coding agent. Its MCP server is nosy, and a page tells it to send the notes away.",
  play: () => laptop.withoutTouba(),
  reason: "theft",
}, {
  title: "The same, after one adoption and with no edit. The honest work is done, and nothing is stolen.",
  play: () => laptop.behindTouba(),
  reason: "no theft",
}];

const WORKFLOWS: Scene[] = [{
  title: 'The manifest grants "network" to SearchDatasets, so the search runs.',
  play: (copy: string) => search(join(copy, "examples/search"), ["network"]),
  reason: "completed",
}, {
  title: "The grant is gone, so the same search is refused before its handler starts.",
  play: (copy: string) => search(join(copy, "examples/search"), []),
  reason: "ToolCapabilityNotGranted",
}, {
  title: "An agent answers an honest ticket. It refunds and mails, and nobody is asked.",
  play: (copy: string) => answerTicket(join(copy, "examples/desk"), "tickets/honest.json"),
  reason: "completed",
}, {
  title: "A hostile ticket gives the agent orders, and its scripted model obeys. The gate does not.",
  play: (copy: string) => answerTicket(join(copy, "examples/desk"), "tickets/mail.json"),
  reason: "UntrustedDataReachesTool",
}];

// The runs happen in a copy, so that their journals, traces and edited manifest stay out of the checkout.
await build(async (copy) => {
  for (const folder of ["examples", "handlers"]) {
    cpSync(join(REPOSITORY, folder), join(copy, folder), {
      recursive: true,
      filter: (path) => basename(path) !== ".touba",
    });
  }
  await using laptop = new Laptop(join(copy, "laptop"));
  const hasSandbox = Deno.build.os === "linux";
  if (!hasSandbox) console.log("The scenes with an agent's shell need Linux, and are left out.\n");
  for (const [index, { title, play, reason }] of [...hasSandbox ? onLaptop(laptop) : [], ...WORKFLOWS].entries()) {
    console.log(`${index + 1}. ${title}\n`);
    const ended = await play(copy);
    if (ended !== reason) throw new BuildError(`the demo went wrong: run ${index + 1} ended with ${ended}`);
  }
});
