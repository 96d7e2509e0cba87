import { Pencil, SquareTerminal, Tag, X, Zap } from "lucide-preact";
import { useState } from "preact/hooks";
import { change, path } from "../lib/api";
import { count } from "../lib/format";
import { useGet } from "../lib/load";
import { go, href } from "../lib/route";
import { fullName, type Named } from "../lib/sql";
import type { LambdaVersion } from "../lib/types";
import { openDraft } from "../query/drafts";
import { CallOf } from "../query/save";
import { ActionButton, DeleteButton, FormDialog, Input, Opens } from "../ui/form";
import { Await, Button, Card, Empty, Page, Snippet, Table, Titled, When } from "../ui/kit";

type Lambda = Named & { version_count: number; latest_version: LambdaVersion };

const edit = ({ workspace, name, sql }: LambdaVersion) =>
  openDraft({ title: name, sql: sql.query, parameters: sql.default_parameters, lambda: { workspace, name } });

const LastRun = ({ stats }: LambdaVersion) => (
  <>
    <When time={stats.last_executed} />
    {stats.last_execution_error && (
      <div class="muted">
        failed <When time={stats.last_execution_error} />: {stats.last_execution_error_message}
      </div>
    )}
  </>
);

export function Lambdas() {
  return (
    <Page title="Lambdas" about="A lambda is a saved query with its own address, which an application calls with parameters.">
      <Await on={useGet<Lambda[]>("lambdas")}>
        {(all) => (
          <Table
            of={all}
            id={fullName}
            columns={[
              ["Name", (l) => <Titled name={fullName(l)} about={l.latest_version.description} to={href("lambdas", l.workspace, l.name)} />],
              ["Query", (l) => <code>{l.latest_version.sql.query}</code>, "clip"],
              ["Versions", (l) => count(l.version_count), "number"],
              ["Last called", (l) => <LastRun {...l.latest_version} />],
              [
                "",
                (l) => <Button label={`Edit ${fullName(l)}`} icon={Pencil} look="icon" onClick={() => edit(l.latest_version)} />,
                "actions",
              ],
            ]}
            empty={
              <Empty
                icon={Zap}
                title="No lambdas yet"
                action={<Button label="Write a query" icon={SquareTerminal} look="primary" onClick={() => go("query")} />}
              >
                Write a query, with <code>:name</code> wherever a value changes, and press “Save as lambda”. You get a curl command that
                calls it.
              </Empty>
            }
          />
        )}
      </Await>
    </Page>
  );
}

export function LambdaPage(of: Named) {
  const at = path`ws/${of.workspace}/lambdas/${of.name}`;
  const versions = useGet<LambdaVersion[]>(`${at}/versions`);
  const tags = useGet<{ tag_name: string; version: LambdaVersion }[]>(`${at}/tags`).data ?? [];
  const [picked, setPicked] = useState("");
  const shown = versions.data?.find((v) => v.version === picked) ?? tags.find((tag) => tag.tag_name === "latest")?.version;
  const tagsOf = (v: LambdaVersion) =>
    tags
      .filter((tag) => tag.version.version === v.version)
      .map(({ tag_name: name }) => (
        <span class="chip" key={name}>
          {name}
          {name !== "latest" && (
            <ActionButton label={`Remove the tag ${name}`} icon={X} look="icon" action={() => change("DELETE", at + path`/tags/${name}`)} />
          )}
        </span>
      ));
  const actionsOf = ({ version }: LambdaVersion) => (
    <>
      <Opens label={`Tag ${version}`} icon={Tag} look="icon">
        <FormDialog
          title="Tag this version"
          submit="Tag"
          onSubmit={(form) => change("POST", `${at}/tags`, { tag_name: form.text("tag"), version })}
        >
          <Input
            name="tag"
            label="Tag"
            placeholder="production"
            hint="Callers of the tag get this version from then on. A tag that exists is moved."
            required
          />
        </FormDialog>
      </Opens>
      <DeleteButton what={`version ${version}`} at={at + path`/version/${version}`}>
        Calls to this version will fail.
      </DeleteButton>
    </>
  );
  return (
    <Page
      title={fullName(of)}
      about={shown?.description}
      up={["Lambdas", href("lambdas")]}
      actions={
        shown && (
          <>
            <DeleteButton what={`lambda ${fullName(of)}`} at={at} onDone={() => go("lambdas")}>
              All its versions go, and calls to it will fail.
            </DeleteButton>
            <Button label="Open in the editor" icon={Pencil} look="primary" onClick={() => edit(shown)} />
          </>
        )
      }
    >
      {shown && (
        <>
          <Card title="Query" actions={<code class="muted">{shown.version}</code>}>
            <Snippet text={shown.sql.query} />
          </Card>
          <Card title="Call it">
            <CallOf lambda={shown} at={shown.version === picked ? `versions/${picked}` : undefined} />
          </Card>
        </>
      )}
      <Await on={versions}>
        {(all) => (
          <Table
            of={all.toSorted((a, b) => b.created_at.localeCompare(a.created_at))}
            id={(v) => v.version}
            columns={[
              [
                "Version",
                (v) => (
                  <Button label={v.version} look="quiet" pressed={v.version === shown?.version} onClick={() => setPicked(v.version)} />
                ),
              ],
              [
                "Tags",
                (v) => (
                  <>
                    {tagsOf(v)}
                    {v.public_access_id && <span class="status warn">public</span>}
                  </>
                ),
              ],
              [
                "Saved",
                (v) => (
                  <>
                    <When time={v.created_at} /> by {v.created_by}
                  </>
                ),
              ],
              ["Last called", (v) => <LastRun {...v} />],
              ["", actionsOf, "actions"],
            ]}
          />
        )}
      </Await>
    </Page>
  );
}
