import type { LeakGuard } from "../../../core/authority/leaks/leak_guard.ts";
import { isObject } from "../../../core/json/is_object.ts";
import { parseJson } from "../../../core/json/parse_json.ts";
import type { Scrub } from "../../../platform/clients/client_home.ts";
import { isWithin } from "../../../platform/files/paths.ts";
import { prettyJson } from "../../../platform/files/write_file.ts";
import { findCredentials, namesCredential } from "../../../tooling/mcp/adopt/find_credentials.ts";

/** Matches a JSON or TOML setting whose value is a string. */
const TEXT_SETTING = /(["']?)([\w.-]+)\1(\s*[:=]\s*)("(?:[^"\\\n]|\\.)*"|'[^'\n]*')/g;

/**
 * A client's own settings may hold its model's key, the keys of servers that were not adopted, and what it knows of the
 * user's other projects. The copy in its private home has none of these.
 */
export function scrubSettings(guard: LeakGuard, project: string): Scrub {
  return (text, file) => {
    if (!/\.(jsonc?|toml)$/.test(file)) return guard.redact(text);
    const own = withoutOtherProjects(text, project).replace(TEXT_SETTING, (whole, quote, name, between, value) =>
      // A setting with `env` in its name, or a value that starts with `$`, only names the variable that holds a key.
      namesCredential(name) && !/(^|_)env(_|$)/.test(name) && !/^.\$/.test(value)
        ? `${quote}${name}${quote}${between}""`
        : whole);
    return guard.redact(own.replace(/"(?:[^"\\\n]|\\.)*"/g, withoutCredentials));
  };
}

/** An id that only looks like a key stays, as do the paths of an adopted entry. */
function withoutCredentials(quoted: string): string {
  const text = quoted.slice(1, -1);
  const spans = findCredentials(text).filter(({ mayBeId }) => !mayBeId);
  return spans.length > 0 && !text.startsWith("/") ? '""' : quoted;
}

function withoutOtherProjects(text: string, project: string): string {
  const settings = parseJson(text);
  if (!isObject(settings) || !isObject(settings.projects)) return text;
  const projects = Object.entries(settings.projects).filter(([path]) =>
    isWithin(project, path) || isWithin(path, project)
  );
  return prettyJson({ ...settings, projects: Object.fromEntries(projects) });
}
