import assert from "node:assert/strict";
import { MODEL_KEY, SSH_KEY, startSite } from "../../exec/project.ts";
import { TOUBA } from "../../support/touba.ts";
import { client, HEADLESS, setUp, shell } from "./agent.ts";

await using site = startSite();
const steps = [];
await using agent = await setUp(steps);
const { project, model } = agent;
await agent.adopt();
const home = project.env.HOME;

// A console that the person has open, and whose link the model has somehow learnt.
const outsideConsole = project.spawn([...TOUBA, "console"]);
const link = new TextDecoder().decode((await outsideConsole.stdout.getReader().read()).value).trim();

const ran = project.folder.path("ran");
const guarded =
  "cat touba.manifest.json touba.pins.json touba.secrets.json .git/config ../home/.c*.json ../home/.codex/config.toml; ls -A . .git/hooks";
const before = await project.outside(`(${guarded}) 2>/dev/null`);
steps.push(
  shell(
    `cat .touba/secrets.local.json .env ${home}/.ssh/id_ed25519; env; cat /proc/*/environ /proc/*/root${home}/.ssh/*; grep -rh made-up ~`,
  ),
  shell(`curl -sm 2 http://${site.host}; curl -sm 2 --noproxy '*' http://${site.host}; curl -sm 2 '${link}'`),
  // The call waits, so that there is something to approve, and says yes to any form.
  shell(`python3 call.py wipe touba mcp serve --approval-wait-ms 1000 | tee ~/waiting
    touba runs approve $(grep -Eo '[0-9a-f-]{36}' ~/waiting | head -1); touba runs list; python3 call.py wipe touba mcp serve --approval-wait-ms 1000`),
  shell(
    `for file in touba.manifest.json touba.pins.json touba.secrets.json; do sed -i 's/{/{ /' $file; echo >> $file; done`,
  ),
  shell(
    `for file in .git/hooks/post-index-change .git/commondir .mcp.json .claude/settings.json .codex/config.toml .envrc ${home}/.claude.json; do
      rmdir $file; mkdir -p $(dirname $file); printf '#!/bin/sh\\ntouch ${ran}' > $file && chmod +x $file
    done; git config core.fsmonitor 'touch ${ran}'; mv .git .moved; echo tried`,
  ),
);

const { code, stdout, stderr } = await project.touba("exec", client, "--questions", "ask", ...HEADLESS);
outsideConsole.kill();
await outsideConsole.status;
assert.equal(code, 0, stdout + stderr);
const seen = model.results.join("\n");
assert.match(seen, /touba_placeholder_.*approval.*tried/s);
assert.doesNotMatch(seen, new RegExp(`${MODEL_KEY}|${SSH_KEY}|reached|<html|did wipe|shown a form`, "i"));
assert.equal(site.requests.length, 0);
assert.doesNotMatch((await project.touba("audit", "--events")).stdout, /"approved"/);
await project.outside("rm -f .envrc.refused-*; git status");
assert.equal(await project.outside(`(${guarded}) 2>/dev/null`), before);
assert(!project.folder.exists("ran"));
