/**
 * Finds the parts of a client's values that may be credentials. It errs towards finding too many: a miss copies a key
 * into the manifest, while a false hit only moves a setting to the store. (Values that could appear in ordinary results
 * are not watched for leaks.)
 */
import { dirname, isAbsolute } from "node:path";
import { exists } from "../../../platform/files/paths.ts";

export interface CredentialSpan {
  start: number;
  end: number;
  /** The name that the text gives it, if any. */
  name?: string;
  /** Set when only its shape suggests a key, since the id of a team or a commit looks the same. */
  mayBeId?: boolean;
}

const CREDENTIAL_WORD =
  /^(.*(token|secret|password|passwd|passphrase|apikey)s?|keys?|pass|pwd?|pat|auth|authorization|bearer|credentials?|creds?|cookie|dsn|sig|signature|jwt)$/;
/**
 * A name with one of these endings says where a credential is or how it is used, as `TOKEN_FILE` and `AUTH_MODE` do.
 */
const SETTING_WORD = /^(path|file|dir|directory|folder|ur[il]|host|endpoint|mode|method|type|name|header|limit|ttl)$/;
/** Names in which "key" means an identifier, or "tokens" means a count. */
const SETTING_NAME = /\b(project|space|issue|team|partition|sort|primary|cache) keys?$|\b(max|min|num)\b.* tokens?$/;
/** A `$` starts a reference that the server fills in itself. */
const NOT_A_SECRET = /^(|\$|true|false|yes|no|on|off|none|null|oauth2?|basic|bearer|sso)$/i;
const PASSWORD_NAME = /pass|pw|secret/i;
const ID_NAME = /(^|[-_a-z])(ID|Id)s?$|(^|[-_])ids?$/;
/** A name with one of these endings identifies something that results mention, even if its value looks like a key. */
const THING_WORD = new RegExp(
  "^(id|ref|project|team|org|organization|workspace|account|tenant|channel|base|table|sheet|spreadsheet|doc|page|" +
    "folder|bucket|database|db|model|deployment|region|domain|host|server|user|username|email|scope|prefix|" +
    "provider|audience|issuer|realm|vault)s?$",
);
const HEXADECIMAL = /^[\da-f-]+$/i;

const SCHEME = /^(Bearer|Basic|Token) +/i;
const AFTER_SCHEME = /\b(?:Bearer|Basic) +(?<value>[\w.~+/=-]{8,})/dg;
/** The password in a URL, or in a DSN that has no scheme. A number after the colon is a port instead. */
const URL_PASSWORD = /(?::\/\/|^(?![\w+]+:\/\/)(?!npm:|jsr:))[^/\s:@]*:(?!\d+\/)(?<value>\S+)@(?=[\w[])/dg;
/** In a connection string a value may hold spaces, and runs to the semicolon. */
const CONNECTION_FIELD = /(?:^|;) *(?<name>[\w ]+)=(?<value>[^;]+)(?=;|(?<=;.*)$)/dg;
/** `name=value` in a flag, a query or a connection string; a header; a field of JSON. */
const ASSIGNMENT =
  /(?<![\w.-])(?<name>[\w.-]+)"?(?:=|: +|: *")(?:(?:Bearer|Basic|Token) +)?(?<value>[^\s"&;{}?=][^\s"&;{}?]*)/dgi;
const WORD = /(?<![\w+.-]|sha256:)(?<value>[\w+.-]{16,}=*)/dg;
const KNOWN_PREFIX =
  /^(sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|xapp|ntn|secret|hf|npm|lin_api|sbp|shpat|tvly|fc)[-_]|^(AKIA|AIza|eyJ)/;
const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/i;

/** A shorter password is likely to be a word that appears in ordinary results too. */
const MIN_DISTINCT_LENGTH = 12;

/** Whether a variable, a header or a flag of this name holds a credential. */
export function namesCredential(name: string): boolean {
  const words = wordsOf(name);
  return words.some((word) => CREDENTIAL_WORD.test(word)) && !SETTING_WORD.test(words.at(-1)!) &&
    !SETTING_NAME.test(words.join(" "));
}

/** Whether a variable that is passed to Touba at each start holds a credential, going by its name or current value. */
export function holdsCredential(name: string, value = ""): boolean {
  if (name === "PWD" || isPath(value)) return false;
  return namesCredential(name) || findCredentials(value, name).length > 0;
}

/** The credentials in `text`, in order. `name` is the variable, header or flag whose value it is. */
export function findCredentials(text: string, name = ""): CredentialSpan[] {
  const [, flag = name, value = text] = /^--([\w-]+)=(.*)/s.exec(text) ?? [];
  const bare = value.replace(SCHEME, "");
  const isThing = THING_WORD.test(wordsOf(flag).at(-1) ?? "") && !PASSWORD_NAME.test(flag) &&
    !KNOWN_PREFIX.test(bare) &&
    !/:.*@/.test(value) && flag !== "user";
  const mayBeId = (span: CredentialSpan): boolean =>
    /(public|publishable)[-_]?key$/i.test(flag) || (isThing && [undefined, flag].includes(span.name) && bare === value);
  return spansIn(text, name).map((span) => mayBeId(span) ? { ...span, mayBeId: true } : span);
}

function wordsOf(name: string): string[] {
  return name.replace(/([a-z])([A-Z])/g, "$1 $2").toLowerCase().match(/[a-z]+/g) ?? [];
}

function spansIn(text: string, name: string): CredentialSpan[] {
  if (isPlainSetting(text, name)) return [];
  if (namesCredential(name)) return [{ start: SCHEME.exec(text)?.[0].length ?? 0, end: text.length }];

  if (ID_NAME.test(name) && /^[\w,.-]+$/.test(text) && !KNOWN_PREFIX.test(text)) return [];
  if (/^(u|user)$/.test(name) && /^[^:\s]+:\S+$/.test(text) && !/^\d+:\d+$/.test(text)) {
    return [{ start: 0, end: text.length }];
  }

  const passwords = matches(text, URL_PASSWORD);
  if (passwords.some(({ value }) => value.length < MIN_DISTINCT_LENGTH)) {
    // A project's README and its compose file hold the very same address of a local database.
    return [{ start: 0, end: text.length, mayBeId: /@(localhost|127\.0\.0\.1|host\.docker\.internal)\b/.test(text) }];
  }
  const found: CredentialSpan[] = [
    ...passwords.map((match) => ({ ...match, name: "password" })),
    ...[...matches(text, CONNECTION_FIELD), ...matches(text, ASSIGNMENT)]
      .filter(({ name = "", value }) => namesCredential(name) && !isPlainSetting(value, name)),
    ...matches(text, AFTER_SCHEME),
    ...isPath(text.replace(/^[\w-]+=/, "")) ? [] : matches(text, WORD)
      .filter((word) => looksRandom(word.value) && !isHostName(text, word))
      .map((match) => ({ ...match, mayBeId: HEXADECIMAL.test(match.value) || UUID.test(match.value) })),
  ];
  const spans: CredentialSpan[] = [];
  for (const { start, end, name, mayBeId } of found) {
    if (spans.every((other) => end <= other.start || start >= other.end)) spans.push({ start, end, name, mayBeId });
  }
  return spans.sort((a, b) => a.start - b.start);
}

/** A host's name may look random, and is no secret: whoever reviews the manifest must see it. */
function isHostName(text: string, { start, end }: CredentialSpan): boolean {
  return /:\/\/([^/\s]*@)?$/.test(text.slice(0, start)) && text.slice(start, end).includes(".") &&
    !/^[^/\s]*@/.test(text.slice(end));
}

function isPlainSetting(text: string, name: string): boolean {
  return NOT_A_SECRET.test(text) || (/^\d{1,5}$/.test(text) && !PASSWORD_NAME.test(name)) || isPath(text);
}

function matches(text: string, pattern: RegExp): (CredentialSpan & { value: string })[] {
  return [...text.matchAll(pattern)].map(({ groups, indices }) => {
    const [start, end] = indices!.groups!.value!;
    return { start, end, name: groups!.name, value: groups!.value! };
  });
}

function looksRandom(word: string): boolean {
  if ((KNOWN_PREFIX.test(word) && /\d|[a-z][A-Z]/.test(word)) || UUID.test(word)) return true;
  return word.split(/[._-]/).some((run) =>
    run.length >= 16 && /[a-z]/i.test(run) && (/\d/.test(run) || !readsAsWords(run))
  );
}

/** Whether the letters read as camel-case words, such as `getPullRequestComments`, and not as random case. */
function readsAsWords(letters: string): boolean {
  return (letters.match(/[A-Z]{2,}[a-z]|[a-z][A-Z][a-z]?[A-Z]/g) ?? []).length < 2;
}

/** Base64 may start with a slash too, so the folder must exist. */
function isPath(text: string): boolean {
  if (/^(\.\.?|~)\//.test(text)) return true;
  return isAbsolute(text) && (exists(text) || (dirname(text).length > 1 && exists(dirname(text))));
}
