const assert = require('node:assert/strict')
const { Client } = require('pg')

async function main() {
  const client = new Client()
  await client.connect()
  const found = await client.query('SELECT n, geo, _event_time AS at FROM events WHERE n = ANY($1) AND geo.city = $2', [[1, 2], 'Oslo'])
  assert.deepEqual(found.rows.map(r => [r.n, r.geo, r.at instanceof Date]), [['1', { city: 'Oslo' }, true]])
  await client.query('CREATE TABLE t (at timestamptz, b bytea, j jsonb, ok bool)')
  const values = [new Date(1714557600123), Buffer.from([0, 255]), { k: [1] }, true]
  const stored = await client.query({ name: 'add', text: 'INSERT INTO t VALUES ($1, $2, $3, $4) RETURNING *', values, rowMode: 'array' })
  assert.deepEqual(stored.rows, [values])
  await assert.rejects(client.query('SELECT typo FROM t'), { code: '42703', position: '8' })
  await client.end()
  console.log('passed')
}

main()
