// Takes the README's picture.

import { run, start, tab, visit } from "./harness";

const basalt = await start(200_000);
const page = await basalt.open({ viewport: { width: 1280, height: 690 } });
await page.goto(basalt.link);
await visit(page, "Query");
await page.locator("summary", { hasText: "orders" }).click();
await page.locator("summary", { hasText: /^customer\s*object/ }).click();
await run(
  page,
  `SELECT item.product, SUM(item.quantity) AS sold
FROM orders o, UNNEST(o.items) AS item
WHERE o.customer.city = 'Osaka' AND o.status <> 'returned'
GROUP BY item.product
ORDER BY sold DESC;`,
);
await tab(page, "Chart").click();
await page.getByLabel("Live").selectOption("Every second");
await page.waitForTimeout(2500);
await page.screenshot({ path: "../docs/console.png" });
await basalt.stop();
