import { Lightbulb } from "lucide-preact";
import { rows } from "../lib/api";
import { useLoad } from "../lib/load";
import { href } from "../lib/route";
import { Await, Empty, Page, Status, Table, Titled, When } from "../ui/kit";

interface Entry {
  workspace: string;
  collection: string;
  at?: string;
  action: string;
  kind: string;
  definition: string;
  reason: string;
  status?: string;
}

export function Advice() {
  const advice = useLoad("advice", (signal) => rows<Entry>("SHOW ADVICE", signal), { every: 10_000 });
  return (
    <Page
      title="Advice"
      about="Basalt watches your queries, and sorts or indexes a collection by itself when that pays. This is what it decided."
    >
      <Await on={advice}>
        {(all) => (
          <Table
            of={all.toReversed()}
            id={(a) => JSON.stringify(a)}
            columns={[
              [
                "Collection",
                (a) => <Titled name={`${a.workspace}.${a.collection}`} to={href("collections", a.workspace, a.collection, "storage")} />,
              ],
              [
                "Decision",
                (a) => (
                  <>
                    <Status state={a.action} /> {a.kind}
                    <div>
                      <code>{a.definition}</code>
                    </div>
                  </>
                ),
              ],
              ["Why", (a) => a.reason],
              ["Progress", (a) => a.status],
              ["When", (a) => <When time={a.at} otherwise="before a restart" />],
            ]}
            empty={
              <Empty icon={Lightbulb} title="Nothing has needed tuning">
                Every field is indexed already. Once queries keep spending time on a collection of 50,000 documents or more, Basalt adds a
                sort order or an aggregating index, and says why here.
              </Empty>
            }
          />
        )}
      </Await>
    </Page>
  );
}
