import { Plus } from "lucide-preact";
import { change, get, path } from "../lib/api";
import { plural } from "../lib/format";
import { useGet, useLoad } from "../lib/load";
import { fullName } from "../lib/sql";
import type { Collection } from "../lib/types";
import { ActionButton, type Answers, Checks, DeleteButton, FormDialog, Input, NAME_HINT, Opens } from "../ui/form";
import { Await, Card, Page, Snippet, Status, Table, Titled, When } from "../ui/kit";

interface Engine {
  id: string;
  name: string;
  description?: string;
  state: string;
  ready_nodes?: number;
  problem?: string;
  default_vi: boolean;
  resumed_at?: string;
  mounts?: string[];
}

const at = (engine: Engine) => path`virtualinstances/${engine.id}`;

async function listEngines(signal: AbortSignal) {
  const withMounts = async (engine: Engine) => {
    const mounts = await get<{ collection_path: string }[]>(`${at(engine)}/mounts`, signal).catch(() => undefined);
    return { ...engine, mounts: mounts?.map((mount) => mount.collection_path) };
  };
  return Promise.all((await get<Engine[]>("virtualinstances", signal)).map(withMounts));
}

function NewEngine() {
  const create = (form: Answers) =>
    change("POST", "virtualinstances", {
      name: form.text("name"),
      description: form.text("description"),
      nodes: Number(form.text("nodes")),
      mount_all: true,
      auto_start: true,
      auto_suspend_seconds: Number(form.text("idle")) * 60 || undefined,
    });
  return (
    <FormDialog title="New engine" submit="Create" onSubmit={create}>
      <Input name="name" label="Name" hint={NAME_HINT} required />
      <Input name="description" label="Description" />
      <Input name="nodes" label="Nodes" type="number" value="1" required />
      <Input
        name="idle"
        label="Suspend after this many idle minutes"
        type="number"
        placeholder="Never"
        hint="The next query starts it again"
      />
    </FormDialog>
  );
}

function Mounts({ engine }: { engine: Engine }) {
  const collections = useGet<Collection[]>("collections");
  const save = async (form: Answers) => {
    const [wanted, mounted] = [
      form.all("mounts"),
      (await get<{ collection_path: string }[]>(`${at(engine)}/mounts`)).map((m) => m.collection_path),
    ];
    const added = wanted.filter((name) => !mounted.includes(name));
    if (added.length) await change("POST", `${at(engine)}/mounts`, { collection_paths: added });
    for (const name of mounted.filter((old) => !wanted.includes(old))) await change("DELETE", at(engine) + path`/mounts/${name}`);
  };
  return (
    <Await on={collections}>
      {(all) => (
        <FormDialog title={`Collections on ${engine.name}`} submit="Save" onSubmit={save}>
          <Checks label="It can query" name="mounts" of={all.map(fullName)} checked={engine.mounts} />
        </FormDialog>
      )}
    </Await>
  );
}

const actions = (engine: Engine) => {
  const verb = engine.state === "SUSPENDED" ? "Resume" : "Suspend";
  return engine.default_vi ? (
    <span class="muted">The default, which also ingests</span>
  ) : (
    <>
      <Opens label="Collections" look="quiet">
        <Mounts engine={engine} />
      </Opens>
      <ActionButton label={verb} action={() => change("POST", `${at(engine)}/${verb.toLowerCase()}`)} />
      <DeleteButton what={`engine ${engine.name}`} at={at(engine)}>
        Queries that name it will fail. No data is lost.
      </DeleteButton>
    </>
  );
};

export function Engines() {
  const engines = useLoad("engines", listEngines, { every: 3000 });
  return (
    <Page
      title="Engines"
      about="An engine is compute of its own over the same data, so that one workload cannot slow another."
      actions={
        <Opens label="New engine" icon={Plus}>
          <NewEngine />
        </Opens>
      }
    >
      <Await on={engines}>
        {(all) => (
          <>
            <Table
              of={all}
              id={(engine) => engine.id}
              columns={[
                ["Engine", (engine) => <Titled name={engine.name} about={engine.description} />],
                [
                  "State",
                  (engine) => (
                    <>
                      <Status state={engine.state} />
                      {engine.problem && <div class="trouble">{engine.problem}</div>}
                    </>
                  ),
                ],
                ["Nodes ready", (engine) => engine.ready_nodes ?? 1, "number"],
                [
                  "Serves",
                  (engine) => engine.mounts && <span title={engine.mounts.join("\n")}>{plural(engine.mounts.length, "collection")}</span>,
                ],
                ["Started", (engine) => <When time={engine.resumed_at} />],
                ["", actions, "actions"],
              ]}
            />
            {all.length === 1 && (
              <Card title="Getting more engines">
                <p>
                  One engine does all the work here. To keep dashboards apart from ingest, or one team from another, run Basalt as a
                  cluster, whose nodes share an object store and etcd, and then press “New engine”. <code>docs/engines.md</code> has the
                  details.
                </p>
                <Snippet text="basalt serve --data ./cache --meta etcd://HOST:2379 --bucket s3://BUCKET --provision local" />
              </Card>
            )}
          </>
        )}
      </Await>
    </Page>
  );
}
