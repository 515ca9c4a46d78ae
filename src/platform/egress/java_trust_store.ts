import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";

/** Where Debian's Java and Red Hat's look for their authorities. Java reads no variable that names a PEM file. */
export const JAVA_TRUST_STORES = ["/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"];

const [MAGIC, VERSION, TRUSTED_CERTIFICATE] = [0xfeedfeed, 2, 2];

/** The JKS checksum covers the password, which is `changeit` in every Java's own store, and a fixed phrase. */
const CHECKSUM_PREFIX = Buffer.concat([Buffer.from("changeit", "utf16le").swap16(), Buffer.from("Mighty Aphrodite")]);

/** These PEM certificates as a key store in the JKS format, which every version of Java reads. */
export function javaTrustStore(certificates: string[]): Uint8Array {
  const number = (value: number, bytes: number): Buffer =>
    Buffer.from(value.toString(16).padStart(2 * bytes, "0"), "hex");
  const text = (value: string): Buffer[] => [number(value.length, 2), Buffer.from(value)];
  const entries = certificates.flatMap((pem, index) => {
    const der = Buffer.from(pem.replace(/-----[^-]+-----/g, ""), "base64");
    const madeAt = number(0, 8);
    return [number(TRUSTED_CERTIFICATE, 4), ...text(`${index}`), madeAt, ...text("X.509"), number(der.length, 4), der];
  });
  const body = Buffer.concat([number(MAGIC, 4), number(VERSION, 4), number(certificates.length, 4), ...entries]);
  return Buffer.concat([body, createHash("sha1").update(CHECKSUM_PREFIX).update(body).digest()]);
}
