import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import type { Host } from "../../core/runtime/ports/host.ts";
import type { Identity } from "../../host/rights.ts";
import type { Scheduler } from "../../host/scheduler/scheduler.ts";

/** What the console is a view of: a server, or a journal on this machine. */
export interface ConsoleSite {
  name: string;
  runs: Scheduler;
  /** Whether people sign in by typing a token, or by following a link. */
  signsInBy: "token" | "link";
  /** Checks a token or a link's code. The function that it returns is called again at each request. */
  signIn(secret: string): Promise<() => Identity | undefined> | (() => Identity | undefined);
  /** Single sign-on, while the identities give the console a client. */
  signOn?(): SignOn | undefined;
  /** People's own keys and logins, where the server has any. */
  accounts?(): Promise<Accounts> | undefined;
  /** The page that a link's code leads to. */
  pageOf?(code: string): string | undefined;
  /** The addresses at which people reach it through a proxy. */
  publicUrls: URL[];
  /** The programs and manifests whose authority can be shown. */
  subjects(): AuthoritySubject[];
  /** A fault as this site's people may see it. */
  disclose(diagnostic: Diagnostic): Diagnostic;
  log(thrown: unknown): void;
}

export interface AuthoritySubject {
  label: string;
  open(): Promise<Pick<Host, "program" | "bound">>;
}

export interface SignOn {
  /** Gives the provider's page, and what the browser is to keep until it comes back to `redirectUri`. */
  begin(redirectUri: string): Promise<{ url: URL; pending: object }>;
  finish(callback: URL, pending: object): Promise<() => Identity | undefined>;
}

/** A handle for which each person pastes a key, or a remote server that each logs in to. */
export interface Account {
  kind: "key" | "login";
  name: string;
  isSet: boolean;
}

export interface Accounts {
  list(identity: string): Account[];
  setKey(identity: string, handle: string, value: string): Promise<void>;
  remove(identity: string, account: Omit<Account, "isSet">): Promise<void>;
  /** Gives the page at which the person logs in, to come back to `callbackUrl`. */
  connect(identity: string, server: string, callbackUrl: string): Promise<URL>;
  finishConnecting(identity: string, query: URLSearchParams): Promise<void>;
}
