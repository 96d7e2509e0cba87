import { Plug, Plus } from "lucide-preact";
import { useState } from "preact/hooks";
import { change, path } from "../lib/api";
import { useGet } from "../lib/load";
import { fullName } from "../lib/sql";
import type { Integration } from "../lib/types";
import { type Answers, DeleteButton, FormDialog, Input, NAME_HINT, Opens } from "../ui/form";
import { Await, Empty, Page, Table, Titled, When } from "../ui/kit";
import { blockOf, Fields, type Kind, kindOf, kinds } from "./kinds";

const choices = kinds.filter((kind) => kind.integration.length > 0);

export function NewIntegration({ of, onDone }: { of?: Kind; onDone?: (name: string) => void }) {
  const [picked, setPicked] = useState("");
  const kind = of ?? choices.find((k) => k.name === picked) ?? (choices[0] as Kind);
  const create = async (form: Answers) => {
    await change("POST", "integrations", { name: form.text("name"), [kind.name]: blockOf(kind.integration, form) });
    onDone?.(form.text("name"));
  };
  return (
    <FormDialog title={of ? `Connect to ${of.title}` : "New integration"} submit="Create" wide onSubmit={create}>
      <div class="pair">
        <Input name="name" label="Name" hint={NAME_HINT} required />
        {!of && <Input name="kind" label="Service" options={choices.map((k) => [k.name, k.title])} onChange={setPicked} />}
      </div>
      <Fields key={kind.name} of={kind.integration} />
      <p class="muted">Secrets are stored encrypted, and never shown again.</p>
    </FormDialog>
  );
}

export function Integrations() {
  return (
    <Page
      title="Integrations"
      about="An integration holds the credentials with which sources reach a database, stream or bucket."
      actions={
        <Opens label="New integration" icon={Plus} look="primary">
          <NewIntegration />
        </Opens>
      }
    >
      <Await on={useGet<Integration[]>("integrations")}>
        {(all) => (
          <Table
            of={all}
            id={(i) => i.name}
            columns={[
              ["Name", (i) => <Titled name={i.name} about={i.description} />],
              ["Service", (i) => kindOf(i)?.title],
              ["Used by", (i) => i.collections.map(fullName).join(", ") || <span class="muted">nothing yet</span>, "clip"],
              ["Created", (i) => <When time={i.created_at} />],
              [
                "",
                (i) => (
                  <DeleteButton what={`integration ${i.name}`} at={path`integrations/${i.name}`}>
                    Its credentials are forgotten.
                  </DeleteButton>
                ),
                "actions",
              ],
            ]}
            empty={
              <Empty icon={Plug} title="No integrations yet">
                Connect Kafka, PostgreSQL, MySQL, MongoDB or a cloud's storage once, and any collection can follow it live.
              </Empty>
            }
          />
        )}
      </Await>
    </Page>
  );
}
