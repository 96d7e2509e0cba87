// Measures how soon the console shows, and how smoothly 100,000 rows scroll.

import { run, signIn, start, visit } from "./harness";

const ROWS = 100_000;
const at = (share: number, values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(share * (values.length - 1))]?.toFixed(1);

const basalt = await start(ROWS);
const paints: number[] = [];
for (let i = 0; i < 7; i++) {
  const fresh = await basalt.open(); // With an empty cache.
  await fresh.goto(`${basalt.origin}/console/`);
  paints.push(
    await fresh.evaluate(
      () =>
        new Promise<number>((resolve) =>
          new PerformanceObserver((list) => {
            for (const entry of list.getEntriesByName("first-contentful-paint")) resolve(entry.startTime);
          }).observe({ type: "paint", buffered: true }),
        ),
    ),
  );
  await fresh.close();
}
console.log(`first contentful paint: median ${at(0.5, paints)} ms, slowest ${at(1, paints)} ms`);

const page = await basalt.open();
await page.goto(`${basalt.origin}/console/`);
await signIn(page);
await visit(page, "Query");
await run(page, `SELECT * FROM orders LIMIT ${ROWS}`);
const asked = performance.now();
await page
  .locator(`[role=grid][aria-rowcount="${ROWS + 1}"] [role=gridcell]`)
  .first()
  .waitFor();
console.log(`${ROWS} nested documents, from Run until they show: ${(performance.now() - asked).toFixed(0)} ms`);

for (const [name, pixels] of [
  ["scrolling 100 pixels a frame", 100],
  ["dragging through all rows in 300 frames", (ROWS * 28) / 300],
] as const) {
  const { frames, blank } = await page.getByRole("grid").evaluate(async (grid, step) => {
    const [frames, { left, bottom }] = [[] as number[], grid.getBoundingClientRect()];
    let [last, blank] = [await new Promise(requestAnimationFrame), 0];
    for (let i = 0; i < 300; i++) {
      grid.scrollTop = i * step;
      const now = await new Promise(requestAnimationFrame);
      if (!document.elementFromPoint(left + 100, bottom - 30)?.closest("[role=row]")) blank++;
      frames.push(now - last);
      last = now;
    }
    return { frames, blank };
  }, pixels);
  console.log(`${name}: a frame takes ${at(0.5, frames)} ms at the median and ${at(0.95, frames)} ms at p95; ${blank} lacked their rows`);
}
await basalt.stop();
