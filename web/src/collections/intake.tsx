// What creating a collection and adding to one share: picking a file or a source, and previewing a transformation.

import { FileUp, Plus } from "lucide-preact";
import { useState } from "preact/hooks";
import { call, path, upload } from "../lib/api";
import { bytes, count, plural } from "../lib/format";
import { type Loaded, useGet, useLoad } from "../lib/load";
import type { Named } from "../lib/sql";
import type { Integration, Sample } from "../lib/types";
import { columnsOf, type Row } from "../lib/values";
import { problemIn } from "../query/page";
import { SqlEditor } from "../ui/editor";
import { type Answers, Input, Opens } from "../ui/form";
import { Grid } from "../ui/grid";
import { Await, Failure, Note, Table, Tabs } from "../ui/kit";
import { NewIntegration } from "./integrations";
import { blockOf, Fields, type Kind } from "./kinds";

export function DropZone({ files, onFiles }: { files: File[]; onFiles: (files: File[]) => void }) {
  const [over, setOver] = useState(false);
  const take = (list?: FileList | null) => {
    setOver(false);
    if (list?.length) onFiles([...list]);
  };
  return (
    <label
      class={`drop ${over ? "over" : ""}`}
      onDragOver={() => setOver(true)}
      onDragLeave={() => setOver(false)}
      onDrop={(event) => take(event.dataTransfer?.files)}
    >
      <input type="file" class="unseen" aria-label="Files" multiple onChange={(event) => take(event.currentTarget.files)} />
      <FileUp />
      <b>{files.length ? files.map((file) => file.name).join(", ") : "Drop files here, or click to choose"}</b>
      <span class="muted">
        {files.length
          ? bytes(files.reduce((sum, file) => sum + file.size, 0))
          : "JSON, CSV, Parquet, Avro, Excel, XML, BSON or GeoJSON, compressed or not"}
      </span>
    </label>
  );
}

const WHOLE_UP_TO = 32 << 20;

/** Of a large file, only the start is sent. That is too little for a format whose index is at its end. */
export async function sampleFile(workspace: string, file: File, signal: AbortSignal): Promise<Sample> {
  const whole = file.size <= WHOLE_UP_TO;
  const body = whole ? file : file.slice(0, WHOLE_UP_TO / 4);
  return call<{ data: Sample }>("POST", path`ws/${workspace}/samples/file?name=${file.name}`, body, { signal, exact: true }).then(
    (reply) => reply.data,
    (error) =>
      whole
        ? Promise.reject(error)
        : { documents: [], notes: [`The start of this file gives no preview (${error.message}). It may still load.`] },
  );
}

export interface Report {
  loaded: number;
  refused: number;
  errors: { file: string; line: number; message: string }[];
}

/** Loads files one by one. After a failure, trying again loads no record twice. */
export function useUpload() {
  const [share, setShare] = useState<number>();
  const [keys] = useState(new Map<File, string>());
  const send = async (to: Named, files: File[]) => {
    const report: Report = { loaded: 0, refused: 0, errors: [] };
    try {
      for (const [i, file] of files.entries()) {
        keys.set(file, keys.get(file) ?? crypto.getRandomValues(new Uint32Array(4)).join("-"));
        const at = path`ws/${to.workspace}/collections/${to.name}/load?name=${file.name}`;
        const one = await upload<Report>(at, file, keys.get(file) ?? "", (part) => setShare((i + part) / files.length));
        report.loaded += one.loaded;
        report.refused += one.refused;
        report.errors.push(...one.errors.map((error) => ({ ...error, file: file.name })));
      }
    } finally {
      setShare(undefined);
    }
    return report;
  };
  return { send, progress: share !== undefined && <progress aria-label="Upload" value={share} /> };
}

export const Refusals = ({ report }: { report: Report }) => (
  <>
    <p>
      {plural(report.loaded, "document")} loaded.{report.refused > 0 && ` ${count(report.refused)} refused, and kept under “Bad records”:`}
    </p>
    <Table
      of={report.errors}
      id={(e) => `${e.file} ${e.line}`}
      columns={[
        ["File", (e) => e.file],
        ["Line", (e) => e.line, "number"],
        ["Why", (e) => e.message],
      ]}
    />
  </>
);

export function SourceFields({ kind }: { kind: Kind }) {
  const [made, setMade] = useState<string>();
  const known =
    useGet<Integration[]>("integrations")
      .data?.filter((i) => kind.name in i)
      .map((i) => i.name) ?? [];
  const names = [...new Set([...(made ? [made] : []), ...known])];
  const none = kind.anonymous ? [["", "None: the bucket is public"] as const] : names.length ? [] : [["", "None yet"] as const];
  return (
    <>
      {kind.integration.length > 0 && (
        <div class="pair bottom">
          <Input key={made} name="integration" label="Integration" value={made} options={[...names, ...none]} required={!kind.anonymous} />
          <Opens label={`Connect to ${kind.title}`} icon={Plus}>
            <NewIntegration of={kind} onDone={setMade} />
          </Opens>
        </div>
      )}
      <Fields of={kind.source} />
    </>
  );
}

/** The request for the source that [SourceFields] were filled in to. */
export const sourceOf = (kind: Kind, form: Answers) => ({
  integration_name: form.text("integration") || undefined,
  [kind.name]: blockOf(kind.source, form),
});

export const UNCHANGED = "SELECT *\nFROM _input";
export const transforms = (sql: string) => !/^\s*(select\s+\*\s+from\s+_input\s*;?\s*)?$/i.test(sql);

/** An editor of a transformation, over what it makes of a sample. */
export function Transformation({ sql, onChange, sample }: { sql: string; onChange: (sql: string) => void; sample: Loaded<Sample> }) {
  const [side, setSide] = useState<"As stored" | "As it arrives">("As stored");
  const documents = sample.data?.documents ?? [];
  const body = { sql: sql.trim() ? sql : UNCHANGED, data: documents };
  const preview = useLoad(
    JSON.stringify(body),
    async (signal) =>
      (await call<{ data: { documents: Row[]; error?: string }[] }>("POST", "transformations/preview", body, { signal, exact: true })).data,
    { settle: 250 },
  );
  const stored = preview.data?.flatMap((one) => one.documents) ?? [];
  const errors = new Set(preview.data?.flatMap((one) => one.error ?? []));
  const rollup = preview.error?.message.includes("is a rollup");
  const shown = side === "As stored" ? stored : documents;
  return (
    <>
      <div class="boxed">
        <SqlEditor
          label="Transformation"
          value={sql}
          inputFields={columnsOf(documents)}
          problem={problemIn({ text: sql, from: 0 }, preview.error)}
          onChange={onChange}
        />
      </div>
      {rollup ? (
        <Note>This is a rollup: the collection keeps one row for each group, and no single records. It has no preview.</Note>
      ) : (
        <Failure error={preview.error} />
      )}
      <Await on={sample}>
        {({ notes }) => (
          <>
            {[...new Set(notes)].slice(0, 4).map((note) => (
              <Note key={note}>{note}</Note>
            ))}
            {[...errors].slice(0, 3).map((message) => (
              <Failure key={message} error={new Error(`A record would be refused: ${message}`)} />
            ))}
            {documents.length > 0 && !rollup && (
              <div class="boxed preview">
                <div class="toolbar">
                  <Tabs tabs={["As stored", "As it arrives"]} current={side} onPick={setSide} />
                  <span class="muted">
                    {preview.data && `${plural(documents.length, "sample record")} → ${plural(stored.length, "document")}`}
                  </span>
                </div>
                {shown.length > 0 && <Grid rows={shown} label="Preview" />}
              </div>
            )}
          </>
        )}
      </Await>
    </>
  );
}
