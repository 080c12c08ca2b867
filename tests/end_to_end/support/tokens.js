// JSON Web Tokens, signed by Node's own cryptography.
import crypto from "node:crypto";

const rsa = () => crypto.generateKeyPairSync("rsa", { modulusLength: 2048 });
export const onCurve = (namedCurve) => crypto.generateKeyPairSync("ec", { namedCurve });

/** Makes a key for each algorithm. */
export const KEYS = {
  HS256: () => ({ privateKey: crypto.randomBytes(32).toString("hex") }),
  RS256: rsa,
  RS512: rsa,
  PS384: rsa,
  ES256: () => onCurve("P-256"),
  ES384: () => onCurve("P-384"),
  ES512: () => onCurve("P-521"),
  EdDSA: () => crypto.generateKeyPairSync("ed25519"),
};

export function token(alg, key, claims, head = {}) {
  const text = [{ alg, ...head }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  if (alg === "none") return `${text}.`;
  const options = { key, dsaEncoding: "ieee-p1363" };
  if (alg.startsWith("PS")) options.padding = crypto.constants.RSA_PKCS1_PSS_PADDING;
  const signature =
    alg === "HS256"
      ? crypto.createHmac("sha256", key).update(text).digest()
      : crypto.sign(alg === "EdDSA" ? null : `sha${alg.slice(2)}`, Buffer.from(text), options);
  return `${text}.${signature.toString("base64url")}`;
}
