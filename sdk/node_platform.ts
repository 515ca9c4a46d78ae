import type { Platform } from "./platform.ts";

export async function nodePlatform(): Promise<Platform> {
  const [{ writeSync }, { default: process }] = await Promise.all([import("node:fs"), import("node:process")]);
  const chunks = process.stdin[Symbol.asyncIterator]();
  const pause = new Int32Array(new SharedArrayBuffer(4));
  return {
    variable: (name) => process.env[name],
    write(bytes): void {
      for (let written = 0; written < bytes.length;) {
        try {
          written += writeSync(1, bytes, written);
        } catch (thrown) {
          // Once anything has used `process.stdout`, a full pipe refuses a write instead of waiting.
          if ((thrown as { code?: string }).code !== "EAGAIN") throw thrown;
          Atomics.wait(pause, 0, 0, 0.1);
        }
      }
    },
    read: async () => (await chunks.next()).value ?? null,
    onTerminate: (listener) => void process.on("SIGTERM", listener),
    onCrash: (listener) => void process.on("uncaughtExceptionMonitor", listener),
  };
}
