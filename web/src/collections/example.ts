import { change } from "../lib/api";
import { openDraft } from "../query/drafts";

const CITIES = ["Lisbon", "Osaka", "Nairobi", "Toronto", "Lima", "Oslo"];
const PRODUCTS = ["kettle", "lamp", "notebook", "backpack", "speaker", "mug"];

const SQL = `-- Nested objects and arrays need no schema.
SELECT o.customer.city, COUNT(DISTINCT o._id) AS orders, SUM(item.quantity * item.price) AS revenue
FROM example_orders o, UNNEST(o.items) AS item
GROUP BY 1
ORDER BY revenue DESC`;

/** Makes a collection of invented orders, and shows a query on it. */
export async function loadExample() {
  const below = (n: number) => Math.floor(n * Math.random() ** 1.5);
  const orders = Array.from({ length: 5000 }, () => ({
    _event_time: new Date(Date.now() - below(30 * 86_400_000)),
    status: ["delivered", "shipped", "placed"][below(3)],
    customer: { id: below(500), city: CITIES[below(CITIES.length)] },
    items: Array.from({ length: 1 + below(4) }, () => ({
      product: PRODUCTS[below(PRODUCTS.length)],
      quantity: 1 + below(3),
      price: 5 + below(60),
    })),
  }));
  await change("POST", "ws/commons/collections", { name: "example_orders", description: "Invented orders, to try things on" });
  await change("POST", "ws/commons/collections/example_orders/load", orders);
  openDraft({ title: "Revenue by city", sql: SQL }, true);
}
