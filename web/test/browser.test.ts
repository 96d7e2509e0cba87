// One user's first visit, in order.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, test } from "node:test";
import { button, KEY, run, signIn, start, tab, visit, write } from "./harness";

const MARKUP = `<img src=x onerror=alert(1)>`;
const BIG = "9007199254740993";
const HUGE = "123456789012345678901234567890";

const basalt = await start(500);
const page = await basalt.open();
after(basalt.stop);
afterEach(async () => {
  assert.deepEqual(basalt.faults.splice(0), []);
  assert.equal(await page.locator("img:not([src='logo.svg']), body script").count(), 0, "text became markup");
});

const sees = (text: string | RegExp) => page.getByText(text).filter({ visible: true }).first().waitFor();
const cell = (name: string) => page.getByRole("gridcell", { name, exact: true }).first();
const dialog = page.getByRole("dialog");
const submit = (name: string) => dialog.getByRole("button", { name, exact: true }).click();

async function exported(format: string) {
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, format).click()]);
  return readFileSync(await download.path(), "utf8");
}

test("a link signs in once, and a key does whenever", async () => {
  await page.goto(basalt.link);
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  assert.equal(page.url(), `${basalt.origin}/console/#/`);
  await page.reload();
  await button(page, "Sign out").click();
  assert.ok(!(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).includes(KEY));
  await page.goto(basalt.link);
  await sees("used already");
  await page.goto(basalt.origin);
  await signIn(page, "wrong");
  await page.getByRole("alert").waitFor();
  await signIn(page);
  await page.getByRole("img", { name: "Ingest rate" }).locator("canvas").waitFor();
});

test("a dropped file is previewed, transformed and loaded", async () => {
  const lines = [
    `{"_id":"a","${MARKUP}":"${MARKUP}","big":${BIG},"huge":${HUGE},"mixed":1,"nested":{"list":[1.0,{"deep":"${MARKUP}"}]},"secret":1}`,
    `{"_id":"b","mixed":"one","__proto__":{"big":1},"secret":2}`,
    `{"_id":"c", broken ${MARKUP}}`,
  ];
  await visit(page, "Collections");
  await button(page, "New collection").click();
  const dataTransfer = await page.evaluateHandle(
    ([name, text]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([text], name));
      return transfer;
    },
    [`things.${MARKUP}.json`, lines.join("\n")] as const,
  );
  await page.getByText("Drop files here").dispatchEvent("drop", { dataTransfer });
  await cell(BIG).waitFor();
  await write(page, "SELECT COUNT(*) AS n FROM _input", "Transformation");
  await sees("This is a rollup");
  await write(page, "SELECT * EXCEPT (secret), big + 2 AS next FROM _input", "Transformation");
  await cell("9007199254740995").waitFor();
  await button(page, "Create collection").click();
  await sees("2 documents loaded. 1 refused");
  await submit("Close");
  const schema = page.getByRole("region", { name: "Schema" });
  await schema.getByText(MARKUP).waitFor();
  assert.match(await schema.innerText(), /mixed\s+int 50%\s+string 50%/);
  assert.doesNotMatch(await schema.innerText(), /secret/);

  await tab(page, "Bad records").click();
  await button(page, "Mend").click();
  await dialog.getByLabel("Record").fill(`{"_id":"c"}`);
  await submit("Try again");
  await sees("Nothing was refused");
  assert.deepEqual(await basalt.sql("SELECT COUNT(*) AS n FROM things"), [{ n: 3 }]);
});

test("results keep their text and digits, and nested values unfold", async () => {
  await visit(page, "Query");
  await run(page, "SELECT * FROM things ORDER BY _id");
  for (const text of [MARKUP, BIG, HUGE]) await cell(text).waitFor();
  await page.getByRole("columnheader", { name: MARKUP }).waitFor();
  await page.getByRole("rowheader", { name: "1" }).click();
  const value = page.getByRole("complementary", { name: "Value" });
  await value.getByText("1.0", { exact: true }).waitFor();
  await value.getByText("2: {1}").click();
  await value.getByText(`deep: "${MARKUP}"`).waitFor();
  await page.getByRole("grid").press("ArrowDown");
  await value.getByText("__proto__").waitFor();
  assert.match(await exported("JSON"), new RegExp(`"big":${BIG},"huge":${HUGE},`));
});

test("no cell of a CSV starts a formula", async () => {
  await run(page, `SELECT '=1+1' AS "=a", ' @x' AS b, '-1' AS c, -1 AS d, 'x;=y' AS e, ${BIG} AS f, NULL AS g, {'k': '"'} AS h`);
  await cell("=1+1").waitFor();
  assert.equal(await exported("CSV"), `\ufeff'=a,b,c,d,e,f,g,h\r\n'=1+1,' @x,'-1,-1,"x;=y",${BIG},,"{""k"":""\\""""}"\r\n`);
});

test("the editor completes fields and functions, and marks mistakes", async () => {
  const offered = async (typed: string, name: RegExp) => {
    await page.keyboard.type(typed);
    await page.getByRole("option", { name }).first().click();
  };
  await write(page, "SELECT  FROM things t");
  for (let i = 0; i < " FROM things t".length; i++) await page.keyboard.press("ArrowLeft");
  await offered("array_len", /^ARRAY_LENGTH/);
  await offered("(t.nested.li", /^list/);
  await button(page, "Run").click();
  await cell("2").waitFor();

  await run(page, "SELECT ';' AS first;\nSELECT '😀', nonesuch(1)");
  await page.getByRole("alert").getByText("unknown function").waitFor();
  assert.equal(await page.locator(".cm-lintRange-error").innerText(), "nonesuch");
});

test("cancelling stops the query on the server", { timeout: 60_000 }, async () => {
  const running = async () => (await basalt.sql("SELECT * FROM _system.running_queries")).length - 1;
  await run(page, "SELECT MAX(SHA256(a._id || b._id || c._id || d._id)) FROM orders a, orders b, orders c, orders d");
  while ((await running()) === 0) await page.waitForTimeout(20);
  await button(page, "Cancel").click();
  await sees("was cancelled");
  while ((await running()) > 0) await page.waitForTimeout(20);
});

test("a chart refreshes live, and a profile shows the steps", async () => {
  await run(page, `SELECT '${MARKUP}' AS label, COUNT(*) * 111 AS "<b>n</b>" FROM things`);
  await cell("333").waitFor();
  await tab(page, "Chart").click();
  const chart = page.getByRole("figure");
  await chart.getByText(MARKUP).waitFor();
  await page.getByLabel("Live").selectOption("Every second");
  await basalt.sql("INSERT INTO things VALUES ({'_id': 'd'})");
  await chart.getByText("444").waitFor();
  await page.getByLabel("Live").selectOption("Off");

  await run(page, `SELECT DATE '2030-01-01' + INTERVAL 1 DAY * n AS day, '${MARKUP}' AS kind, n * n AS square FROM UNNEST([1, 2, 3] AS n)`);
  await page.getByRole("img", { name: "square by day" }).getByText(MARKUP).waitFor();
  await tab(page, "Profile").click();
  await page.getByRole("listitem").filter({ hasText: "Unnest" }).getByText("3 rows").waitFor();
  await tab(page, "Table").click();
});

test("a query with a parameter is saved as a lambda, whose curl call works", async () => {
  await write(page, "SELECT _id, :note AS note FROM things WHERE big = :big");
  await page.getByLabel("Value of big").fill(BIG);
  const note = `it's $(exit 1) ${MARKUP}`;
  await page.getByLabel("Value of note").fill(note);
  await page.keyboard.press("Enter");
  await cell(note).waitFor();
  await button(page, "Save as lambda").click();
  await dialog.getByLabel("Name").fill(MARKUP);
  await submit("Save");
  await dialog.getByRole("alert").getByText(MARKUP).waitFor();
  await dialog.getByLabel("Name").fill("by_big");
  await dialog.getByLabel("Description").fill(MARKUP);
  await submit("Save");
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await submit("Copy curl");
  const command = await page.evaluate(() => navigator.clipboard.readText());
  const reply = execFileSync("sh", ["-c", command], { env: { PATH: process.env.PATH, BASALT_API_KEY: KEY }, stdio: "pipe" });
  assert.deepEqual(JSON.parse(reply.toString()).results, [{ _id: "a", note }]);
  await dialog.getByRole("link", { name: "See its versions" }).click();
  await page.getByRole("heading", { name: "commons.by_big" }).waitFor();
});

test("the history keeps queries, and no statement that may hold a secret", async () => {
  await visit(page, "Query");
  await run(
    page,
    "CREATE INTEGRATION lake TYPE s3 WITH (aws_access_key_id = 'id', aws_secret_access_key = 'hunter2', endpoint = 'http://127.0.0.1:1')",
  );
  await page.getByRole("status").waitFor();
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage)), /hunter2/);
  await tab(page, "History").click();
  await page.getByRole("button", { name: /^SELECT \* FROM things/ }).click();
  await button(page, "Run").click();
  await cell(HUGE).waitFor();
});

test("the row limit cuts a result short, and never a write", async () => {
  const numbers = "SELECT n FROM UNNEST(SEQUENCE(1, 1500) AS n)";
  await run(page, numbers);
  await sees("limit reached");
  await run(page, `CREATE COLLECTION numbers AS ${numbers}`);
  await page.getByText("limit reached").waitFor({ state: "hidden" });
  await run(page, `INSERT INTO numbers ${numbers}`);
  await page.getByRole("columnheader", { name: "num_docs_inserted" }).waitFor();
  assert.deepEqual(await basalt.sql("SELECT COUNT(*) AS n FROM numbers"), [{ n: 3000 }]);
  assert.equal(await page.getByLabel("Live").filter({ visible: true }).count(), 0);
});

test("a transformation is removed", async () => {
  await page.goto(`${basalt.origin}/console/#/collections/commons/things/transformation`);
  await write(page, "SELECT * FROM _input", "Transformation");
  await Promise.all([page.waitForResponse((reply) => reply.request().method() === "PUT"), button(page, "Save").click()]);
  assert.deepEqual(await basalt.sql("INSERT INTO things VALUES ({'secret': 3}) RETURNING secret"), [{ secret: 3 }]);
});

test("a source is previewed, and then followed", async () => {
  writeFileSync(join(basalt.dir, "towns.csv"), "town,people\nOslo,700000\n");
  await visit(page, "Collections");
  await button(page, "New collection").click();
  await button(page, "Server folder").click();
  await page.getByLabel("Folder", { exact: true }).fill(".");
  await button(page, "Test and preview").click();
  await cell("Oslo").waitFor();
  await page.getByLabel("Name", { exact: true }).fill("towns");
  await button(page, "Create collection").click();
  await button(page, "Pause for an hour").click();
  await sees("suspended");
});

test("views, aliases, roles and keys are made and deleted", async () => {
  const create = async (section: string, what: string, fill: () => Promise<unknown>) => {
    await visit(page, section);
    await button(page, `New ${what}`).click();
    await dialog.getByLabel("Name", { exact: true }).fill(`my_${what}`);
    await fill();
    await submit("Create");
    await page.locator("td").getByText(`my_${what}`).waitFor();
  };
  await create("Aliases", "alias", () => dialog.getByLabel("commons.things").check());
  await create("Views", "view", () => write(page, "SELECT _id FROM my_alias", "The view's query"));
  await create("Roles", "role", async () => {
    await dialog.getByLabel("query data", { exact: true }).check();
    await submit("Add a row policy");
    await dialog.getByLabel("Sees only rows where").fill("_id = 'b'");
  });
  await create("Keys", "key", () => dialog.getByLabel("May do").selectOption("my_role"));
  const key = await dialog.locator("pre").innerText();
  assert.deepEqual(await basalt.sql("SELECT * FROM my_view", key), [{ _id: "b" }]);
  await page.keyboard.press("Escape");
  await button(page, "Delete key my_key").click();
  await submit("Delete");
  await dialog.waitFor({ state: "detached" });
  await assert.rejects(basalt.sql("SELECT 1", key), /AUTHEXCEPTION/);
});

test("the grid reaches the last of 100,000 rows by keyboard", async () => {
  await visit(page, "Query");
  await run(page, "SELECT n * 7 AS n FROM UNNEST(SEQUENCE(1, 100000) AS n) ORDER BY n LIMIT 100000");
  await cell("7").waitFor();
  await page.getByRole("grid").press("ControlOrMeta+End");
  await cell("700000").waitFor();
  assert.ok((await page.getByRole("row").count()) < 50);
});

test("the other pages load", async () => {
  for (const [section, text] of Object.entries({
    Engines: "Getting more engines",
    Advice: "Nothing has needed",
    Users: "Created",
    Integrations: "Amazon S3",
    Lambdas: MARKUP,
  })) {
    await visit(page, section);
    await sees(text);
    assert.equal(await page.getByRole("alert").count(), 0, section);
  }
});

test("a key that may only read is told what it cannot see", async () => {
  const [{ key }] = await basalt.sql("CREATE API KEY reader WITH role = 'read-only'");
  await button(page, "Sign out").click();
  await signIn(page, key);
  await visit(page, "Overview");
  await sees("hidden from your key");
  await sees("commons.things");
  await basalt.sql("DROP API KEY reader");
  await page.getByRole("heading", { name: "Sign in" }).waitFor();
});

test("an empty server without authentication opens at once, and offers example data", async (t) => {
  const empty = await start(0);
  t.after(empty.stop);
  const first = await empty.open();
  await first.goto(empty.origin);
  await button(first, "Try example data").click();
  await first.getByRole("gridcell", { name: "Lisbon" }).waitFor();
  assert.deepEqual(empty.faults, []);
});
