import "reflect-metadata";
import * as x509 from "@peculiar/x509";
import { createSecureContext, type SecureContext } from "node:tls";
import { isAddress, LOOPBACK_NAMES, unbracketed } from "./addresses.ts";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 24 * 60 * 60 * 1000;

/** Long enough to outlive any process. A long life is safe, because the key is gone when Touba exits. */
const LIFE_DAYS = 825;

/** The most certificates that are cached, since a wildcard host lets a handler ask for any number of names. */
const MAX_HOSTS = 256;

/** A certificate authority that one binding's processes trust. Its key is not exportable, and exists only in memory. */
export class CertificateAuthority {
  readonly pem: string;
  readonly #certificate: x509.X509Certificate;
  readonly #keys: CryptoKeyPair;
  readonly #contexts = new Map<string, Promise<SecureContext>>();

  private constructor(certificate: x509.X509Certificate, keys: CryptoKeyPair) {
    this.#certificate = certificate;
    this.#keys = keys;
    this.pem = certificate.toString("pem");
  }

  static async create(): Promise<CertificateAuthority> {
    const keys = await crypto.subtle.generateKey(ALGORITHM, false, ["sign", "verify"]);
    const certificate = await x509.X509CertificateGenerator.createSelfSigned({
      ...validity(),
      name: `CN=Touba broker ${crypto.randomUUID()}`,
      keys,
      extensions: [
        new x509.BasicConstraintsExtension(true, 0, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
        await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
      ],
    });
    return new CertificateAuthority(certificate, keys);
  }

  /** The TLS context that the broker presents to a client that asks for `host`. */
  contextFor(host: string): Promise<SecureContext> {
    if (this.#contexts.size > MAX_HOSTS) this.#contexts.clear();
    if (!this.#contexts.has(host)) {
      this.#contexts.set(
        host,
        this.issue(LOOPBACK_NAMES.includes(host) ? LOOPBACK_NAMES : [host]).then(createSecureContext),
      );
    }
    return this.#contexts.get(host)!;
  }

  /** A server's certificate and its key, as PEM. Python 3.13 refuses one without both key identifiers. */
  async issue(hosts: string[]): Promise<{ cert: string; key: string }> {
    const { publicKey, privateKey } = await crypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
    const names = hosts.map((host) => ({ type: isAddress(host) ? "ip" : "dns", value: unbracketed(host) } as const));
    const certificate = await x509.X509CertificateGenerator.create({
      ...validity(),
      subject: "CN=Touba broker",
      issuer: this.#certificate.subjectName,
      publicKey,
      signingKey: this.#keys.privateKey,
      extensions: [
        new x509.BasicConstraintsExtension(false, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        new x509.SubjectAlternativeNameExtension(names),
        await x509.SubjectKeyIdentifierExtension.create(publicKey),
        await x509.AuthorityKeyIdentifierExtension.create(this.#keys.publicKey),
      ],
    });
    const key = x509.PemConverter.encode(await crypto.subtle.exportKey("pkcs8", privateKey), "PRIVATE KEY");
    return { cert: certificate.toString("pem"), key };
  }
}

/** A certificate is valid from a day ago, in case the clock is set back. */
function validity(): { notBefore: Date; notAfter: Date; signingAlgorithm: typeof ALGORITHM } {
  const start = Date.now() - DAY_MS;
  return { notBefore: new Date(start), notAfter: new Date(start + LIFE_DAYS * DAY_MS), signingAlgorithm: ALGORITHM };
}
