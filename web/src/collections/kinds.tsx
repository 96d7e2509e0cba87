import { type Answers, Input, type InputProps } from "../ui/form";

/** A kind of source. A field's name is its path in the kind's block of a request. */
export interface Kind {
  name: string;
  title: string;
  /** Empty if it has no integration. */
  integration: InputProps[];
  source: InputProps[];
  /** It can do without an integration. */
  anonymous?: boolean;
}

const needed = (name: string, label: string, placeholder?: string): InputProps => ({ name, label, placeholder, required: true });
const endpoint: InputProps = { name: "endpoint", label: "Endpoint", hint: "Only for a compatible service at another address" };
const prefix: InputProps = { name: "prefix", label: "Prefix", placeholder: "events/" };
const region: InputProps = { name: "aws_region", label: "Region", placeholder: "us-east-1" };
const start: InputProps = {
  name: "offset_reset_policy",
  label: "Start at",
  options: [
    ["EARLIEST", "The oldest message"],
    ["LATEST", "The next message"],
  ],
};
const aws: InputProps[] = [
  { name: "aws_access_key.aws_access_key_id", label: "Access key ID" },
  { name: "aws_access_key.aws_secret_access_key", label: "Secret access key", type: "password" },
  { name: "aws_role.aws_role_arn", label: "Role to assume", placeholder: "arn:aws:iam::…" },
  endpoint,
];
const authority: InputProps = {
  name: "tls.ca_cert",
  label: "CA certificate",
  type: "lines",
  hint: "In PEM, if the server's is not publicly trusted",
};
const database = (example: string): InputProps[] => [
  { ...needed("connection_uri", "Connection string"), type: "password", hint: `Such as ${example}` },
  authority,
];

export const kinds: Kind[] = [
  {
    name: "kafka",
    title: "Kafka",
    integration: [
      needed("bootstrap_servers", "Brokers", "kafka1:9092,kafka2:9092"),
      {
        name: "security_protocol",
        label: "Protocol",
        options: [["", "To suit the credentials"], "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"],
      },
      { name: "security_config.api_key", label: "User" },
      { name: "security_config.secret", label: "Password", type: "password" },
      { name: "security_config.mechanism", label: "Mechanism", options: [["", "PLAIN"], "SCRAM-SHA-256", "SCRAM-SHA-512"] },
      { name: "schema_registry_config.url", label: "Schema registry's URL" },
      { name: "schema_registry_config.key", label: "Registry's user" },
      { name: "schema_registry_config.secret", label: "Registry's password", type: "password" },
    ],
    source: [needed("kafka_topic_name", "Topic"), start],
  },
  {
    name: "postgres",
    title: "PostgreSQL",
    integration: database("postgres://user:password@host/database"),
    source: [needed("table_name", "Table", "public.orders")],
  },
  {
    name: "mysql",
    title: "MySQL",
    integration: database("mysql://user:password@host/database"),
    source: [needed("table_name", "Table"), { name: "database_name", label: "Database" }],
  },
  {
    name: "mongodb",
    title: "MongoDB",
    integration: database("mongodb://user:password@host"),
    source: [needed("database_name", "Database"), needed("collection_name", "Collection")],
  },
  {
    name: "s3",
    title: "Amazon S3",
    anonymous: true,
    integration: aws,
    source: [needed("bucket", "Bucket"), prefix, { ...region, name: "region" }],
  },
  {
    name: "gcs",
    title: "Google Cloud Storage",
    anonymous: true,
    integration: [
      { ...needed("gcp_service_account.service_account_key_file_json", "Service account's key file"), type: "lines" },
      endpoint,
    ],
    source: [needed("bucket", "Bucket"), prefix],
  },
  {
    name: "azure_blob_storage",
    title: "Azure Blob Storage",
    integration: [{ ...needed("connection_string", "Connection string"), type: "password" }],
    source: [needed("container", "Container"), prefix],
  },
  { name: "kinesis", title: "Kinesis", integration: aws, source: [needed("stream_name", "Stream"), region, start] },
  { name: "dynamodb", title: "DynamoDB", integration: aws, source: [needed("table_name", "Table"), region] },
  { name: "sqs", title: "SQS", integration: aws, source: [needed("queue_name", "Queue"), region] },
  {
    name: "folder",
    title: "Server folder",
    anonymous: true,
    integration: [],
    source: [
      { ...needed("path", "Folder"), hint: "Under a --file-root of the server" },
      { name: "pattern", label: "Files", placeholder: "**/*.json" },
    ],
  },
];

/** The kind of a source or integration, which has one block named for it. */
export const kindOf = (object: object) => kinds.find((kind) => kind.name in object);

export const Fields = ({ of }: { of: InputProps[] }) => (
  <div class="fields">
    {of.map((field) => (
      <Input key={field.name} {...field} name={`block.${field.name}`} />
    ))}
  </div>
);

/** The block that [Fields] were filled in to. Those left empty are left out. */
export function blockOf(fields: InputProps[], form: Answers) {
  const block: Record<string, string | Record<string, string>> = {};
  for (const { name } of fields) {
    const [text, [outer = "", inner]] = [form.text(`block.${name}`), name.split(".")];
    if (text) block[outer] = inner ? { ...(block[outer] as object), [inner]: text } : text;
  }
  return block;
}
