// A real server and a real browser, for the tests, the benchmark and the screenshot.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type BrowserContextOptions, chromium, type Page } from "playwright-core";

export const KEY = "a-key-for-these-tests";

function required(name: string) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set: run this through the Makefile`);
  return value;
}

/** Waits until a process prints something. */
function printed(child: ChildProcess, pattern: RegExp) {
  return new Promise<string>((resolve, reject) => {
    let output = "";
    const read = (chunk: Buffer) => {
      output += chunk;
      const found = pattern.exec(output);
      if (found?.[1]) resolve(found[1]);
    };
    child.stdout?.on("data", read);
    child.stderr?.on("data", read);
    child.on("error", reject).on("exit", () => reject(new Error(`the server stopped:\n${output}`)));
  });
}

/** Starts `basalt demo` with some orders and a link that signs in, or for none, an empty server without authentication. */
export async function start(orders: number) {
  const dir = mkdtempSync(join(tmpdir(), "basalt-console-"));
  const flags = ["--http", "127.0.0.1:0", "--pg", "127.0.0.1:0", "--file-root", dir];
  const command = orders
    ? ["demo", "--documents", `${orders}`, "--admin-key", KEY]
    : ["serve", "--data", join(dir, "data"), "--auth", "off"];
  const server = spawn(required("BASALT"), [...command, ...flags], { env: { AWS_EC2_METADATA_DISABLED: "true" } });
  process.on("exit", () => server.kill());
  const [link, browser] = await Promise.all([
    printed(server, orders ? /(http:\S+#\/sign-in\/\w+)\s/ : /(http:\/\/[\d.:]+)\D/),
    chromium.launch({ executablePath: required("CHROMIUM"), args: ["--disable-gpu", "--disable-quic"] }),
  ]);
  const { origin } = new URL(link);
  /** What must never happen: an exception, a breach of the page's policy, a prompt, or a request to another server. */
  const faults: string[] = [];
  return {
    dir,
    link,
    origin,
    faults,
    async open(options: BrowserContextOptions = {}) {
      const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
      page.setDefaultTimeout(15_000);
      page.on("pageerror", (error) => faults.push(String(error.stack)));
      page.on("dialog", (dialog) => faults.push(`a script ran: ${dialog.message()}`));
      page.on("request", (request) => new URL(request.url()).origin !== origin && faults.push(`a request for ${request.url()}`));
      page.on("console", (entry) => /Content Security|Trusted ?(Type|HTML|Script)/i.test(entry.text()) && faults.push(entry.text()));
      return page;
    },
    async sql(query: string, key = KEY) {
      const request = { method: "POST", headers: { Authorization: `ApiKey ${key}` }, body: JSON.stringify({ sql: { query } }) };
      const reply = await fetch(`${origin}/v1/orgs/self/queries`, request);
      if (!reply.ok) throw new Error(await reply.text());
      return (await reply.json()).results;
    },
    async stop() {
      server.kill();
      await Promise.all([browser.close(), once(server, "exit")]);
      rmSync(dir, { recursive: true });
    },
  };
}

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const tab = (page: Page, name: string) => page.getByRole("tab", { name, exact: true });
export const visit = (page: Page, section: string) =>
  page.getByRole("navigation").getByRole("link", { name: section, exact: true }).click();

export async function signIn(page: Page, key = KEY) {
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
}

/** Replaces the text of an editor. */
export async function write(page: Page, sql: string, label = "SQL") {
  await page.getByRole("textbox", { name: label, exact: true }).focus();
  await page.keyboard.press("ControlOrMeta+A");
  await page.keyboard.insertText(sql);
}

export async function run(page: Page, sql: string) {
  await write(page, sql);
  await page.keyboard.press("ControlOrMeta+Enter");
}
