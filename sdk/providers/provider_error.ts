/** Touba shows the message of an error with this name, and of no other. It must never quote a server or a key. */
export class ToubaProviderError extends Error {
  override readonly name = "ToubaProviderError";
}
