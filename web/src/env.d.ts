declare module "*.css";

/** A number kept as its text, which JSON.stringify writes unchanged. */
interface RawJSON {
  readonly rawJSON: string;
}

interface JSON {
  rawJSON(text: string): RawJSON;
  isRawJSON(value: unknown): value is RawJSON;
}
