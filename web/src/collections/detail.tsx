import { FileUp, Inbox, Play } from "lucide-preact";
import { useState } from "preact/hooks";
import { change, changes, path, query, rows } from "../lib/api";
import { bytes, count, plural } from "../lib/format";
import { useAction, useGet, useLoad } from "../lib/load";
import { go, href } from "../lib/route";
import { fullName, type Named, quoteString, spell } from "../lib/sql";
import type { Collection, Sample } from "../lib/types";
import { browse } from "../query/sidebar";
import { DeleteButton, Dialog, FormDialog, Opens, showDialog } from "../ui/form";
import { Grid } from "../ui/grid";
import { Await, Button, Card, colour, Empty, Failure, Figures, Legend, Page, Stack, Status, Table, Tabs } from "../ui/kit";
import { DropZone, Refusals, sampleFile, Transformation, transforms, UNCHANGED, useUpload } from "./intake";
import { Schema } from "./schema";
import { BadRecords, Sources } from "./sources";

const TABS = ["Schema", "Documents", "Sources", "Bad records", "Storage", "Transformation"] as const;
const slug = (tab: string) => tab.toLowerCase().replace(" ", "-");

export const pathOf = (of: Named) => path`ws/${of.workspace}/collections/${of.name}`;
export const rowsAbout = (of: Named) => `workspace = ${quoteString(of.workspace)} AND collection = ${quoteString(of.name)}`;

export function CollectionPage({ tab: asked, ...of }: Named & { tab?: string }) {
  const collection = useGet<Collection>(pathOf(of), 2000);
  const tab = TABS.find((name) => slug(name) === asked) ?? "Schema";
  const actions = collection.data && (
    <>
      <DeleteButton what={`collection ${fullName(of)}`} at={pathOf(of)} onDone={() => go("collections")}>
        This deletes {plural(collection.data.stats.doc_count, "document")}.
      </DeleteButton>
      <Opens label="Upload" icon={FileUp}>
        <Upload to={of} />
      </Opens>
      <Button label="Query" icon={Play} look="primary" onClick={() => browse(of)} />
    </>
  );
  return (
    <Page title={fullName(of)} about={collection.data?.description} up={["Collections", href("collections")]} actions={actions}>
      <Await on={collection}>
        {(c) => {
          const idle = (
            <Empty icon={Inbox} title="No documents yet">
              Upload a file, or see Sources for other ways in.
            </Empty>
          );
          const panels = {
            Schema: c.stats.doc_count ? <Schema of={of} /> : idle,
            Documents: c.stats.doc_count ? <Documents of={of} /> : idle,
            Sources: <Sources of={c} />,
            "Bad records": <BadRecords of={of} />,
            Storage: <Storage of={c} />,
            Transformation: <Reshape of={c} />,
          };
          return (
            <>
              <Figures
                of={[
                  ["Documents", count(c.stats.doc_count)],
                  ["Size", bytes(c.stats.total_size)],
                  ["Sources", count(c.sources.length)],
                  ["Documents expire", c.retention_secs ? `After ${duration(c.retention_secs)}` : "Never"],
                ]}
              />
              <Tabs tabs={TABS} current={tab} onPick={(next) => location.replace(href("collections", of.workspace, of.name, slug(next)))} />
              {panels[tab]}
            </>
          );
        }}
      </Await>
    </Page>
  );
}

const duration = (seconds: number) =>
  seconds % 86_400 === 0
    ? plural(seconds / 86_400, "day")
    : seconds % 3600 === 0
      ? plural(seconds / 3600, "hour")
      : plural(seconds, "second");

function Upload({ to }: { to: Named }) {
  const [files, setFiles] = useState<File[]>([]);
  const { send, progress } = useUpload();
  const load = async () => {
    if (files.length === 0) throw new Error("Choose a file first.");
    const report = await send(to, files);
    changes.set(changes.get() + 1);
    showDialog(
      <Dialog title="Uploaded" wide={report.refused > 0}>
        <Refusals report={report} />
      </Dialog>,
    );
  };
  return (
    <FormDialog title={`Upload to ${fullName(to)}`} submit="Upload" onSubmit={load}>
      <DropZone files={files} onFiles={setFiles} />
      {progress}
    </FormDialog>
  );
}

function Documents({ of }: { of: Named }) {
  const newest = useLoad(fullName(of), (signal) => query(`SELECT * FROM ${spell(of)} ORDER BY _event_time DESC LIMIT 100`, { signal }));
  return (
    <Await on={newest}>
      {({ results }) => (
        <div class="boxed preview tall">
          <div class="toolbar muted">The newest {plural(results.length, "document")}. Click a row's number to see it whole.</div>
          <Grid rows={results} label="Documents" />
        </div>
      )}
    </Await>
  );
}

interface Index {
  name: string;
  kind: string;
  field?: string;
  status: string;
  bytes: number;
  error?: string;
}

function Storage({ of }: { of: Collection }) {
  const indexes = useLoad(fullName(of), (signal) => rows<Index>(`SELECT * FROM _system.indexes WHERE ${rowsAbout(of)}`, signal), {
    every: 10_000,
  });
  const { stats } = of;
  const sizes: [string, number, string][] = [
    ["Columns", stats.column_index_size, "The values themselves, for scans and aggregates"],
    ["Inverted index", stats.inverted_index_size, "Finds the rows with a value, or in a range, of any field"],
    ["Row index", stats.row_index_size, "Finds a document by its _id"],
    [
      "Fresh documents",
      Math.max(0, stats.total_size - stats.total_index_size),
      "Recent writes that are not yet in a segment, and the segments' own tables",
    ],
    ...(indexes.data ?? []).map((index): [string, number, string] => [
      index.name,
      index.bytes,
      [`An optional ${index.kind} index`, index.field].filter(Boolean).join(" on "),
    ]),
  ];
  const parts = sizes.map(([label, size, about], i) => ({
    label,
    size,
    about,
    colour: colour(i),
    shown: bytes(size),
    index: indexes.data?.[i - 4],
  }));
  return (
    <Card title="Size by index">
      <Failure error={indexes.error} />
      <Stack parts={parts} />
      <Table
        of={parts}
        id={(part) => part.label}
        columns={[
          ["Part", (part) => <Legend parts={[{ ...part, shown: "" }]} />],
          [
            "What it is",
            ({ about, index }) => (
              <>
                {about} {index && <Status state={index.status} />} {index?.error}
              </>
            ),
          ],
          ["Size", (part) => part.shown, "number"],
        ]}
      />
    </Card>
  );
}

function Reshape({ of }: { of: Collection }) {
  const saved = of.field_mapping_query?.sql ?? UNCHANGED;
  const [sql, setSql] = useState(saved);
  const [picked, setPicked] = useState({ files: [] as File[], at: 0 });
  const { run, busy, error } = useAction();
  const [file] = picked.files;
  const sample = useLoad(`${picked.at}`, async (signal): Promise<Sample> => {
    if (file) return sampleFile(of.workspace, file, signal);
    const notes = transforms(saved)
      ? ["The preview uses stored documents, which are transformed already. Drop a file to try it on raw ones."]
      : [];
    return { documents: await rows(`SELECT * FROM ${spell(of)} LIMIT 20`, signal), notes };
  });
  const save = () => change("PUT", pathOf(of), { field_mapping_query: { sql: transforms(sql) ? sql : "" } });
  return (
    <Card
      title="Transformation"
      actions={<Button label="Save" look="primary" disabled={busy || sql === saved} onClick={() => run(save)} />}
    >
      <p class="muted">Each new document passes through this query before it is stored. A change leaves the stored ones as they are.</p>
      <Failure error={error} />
      <Transformation sql={sql} onChange={setSql} sample={sample} />
      {transforms(saved) && <DropZone files={picked.files} onFiles={(files) => setPicked({ files, at: picked.at + 1 })} />}
    </Card>
  );
}
