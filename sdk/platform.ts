/** The few runtime features that the SDK needs, which Deno and Node provide differently. */
export interface Platform {
  variable(name: string): string | undefined;
  /** Writes all of `bytes` to stdout before it returns. */
  write(bytes: Uint8Array): void;
  /** The next bytes of stdin, valid until the next call, or `null` at its end. */
  read(): Promise<Uint8Array | null>;
  /** Touba sends SIGTERM a moment before it kills. */
  onTerminate(listener: () => void): void;
  /** Sees an exception that is about to end the process. */
  onCrash(listener: (thrown: unknown) => void): void;
}
