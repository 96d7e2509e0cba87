// Runs embedded ClickHouse for clickhouse.go. Arguments: the chdb package and the data folder.
// Each input line is a statement as a JSON string; each output line is its time and rows, or its error.
const { Session } = require(process.argv[1]);
const session = new Session(process.argv[2], { connectionArgs: ["--async_load_databases=0"] });
process.on("SIGTERM", () => process.exit(0));

require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const sql = JSON.parse(line);
  let reply;
  try {
    const start = process.hrtime.bigint();
    const output = session.query(sql, "JSONEachRow");
    const nanos = Number(process.hrtime.bigint() - start);
    // The rows are passed on as text, since JavaScript would round large integers.
    reply = { nanos, rows: `[${output.trim().split("\n").join(",")}]` };
  } catch (error) {
    reply = { error: String(error) };
  }
  console.log(JSON.stringify(reply));
});
