// The tests run in order, and each builds on those before it.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const configure = require('@rockset/client').default;
const api = require('@rockset/client/dist/codegen/api');

// Without a host, the SDK would call Rockset's cloud.
const host = process.env.BASALT_URL;
assert.match(host, /^http:\/\/127\.0\.0\.1:\d+$/);
const connect = (key) => configure(key, host);
const rs = connect(process.env.BASALT_API_KEY);

const data = async (reply) => (await reply).data;
const names = async (reply, field = 'name') => (await data(reply)).map((item) => item[field]);
const rows = async (query, client = rs) => (await client.queries.query({ sql: { query } })).results;
const fails = (reply, type) => assert.rejects(reply, { type });

test('workspaces and collections', async () => {
  assert.equal((await data(rs.workspaces.createWorkspace({ name: 'shop' }))).name, 'shop');
  assert.deepEqual(await names(rs.workspaces.listWorkspaces()), ['commons', 'shop']);
  for (const name of ['orders', 'orders_v2']) await rs.collections.createCollection('shop', { name });
  await fails(rs.collections.createCollection('shop', { name: 'orders' }), 'ALREADYEXISTS');
  await rs.collections.updateCollection('shop', 'orders', { description: 'All orders' });
  const orders = await data(rs.collections.getCollection('shop', 'orders'));
  assert.deepEqual([orders.status, orders.description], ['READY', 'All orders']);
  assert.deepEqual(await names(rs.collections.listCollections()), await names(rs.collections.workspaceCollections('shop')));
  assert.equal((await data(rs.workspaces.getWorkspace('shop'))).collection_count, 2);
});

test('documents', async () => {
  const docs = [1, 2, 3, 4].map((n) => ({ _id: `o${n}`, n, tenant: n % 2 }));
  assert.deepEqual(await names(rs.documents.addDocuments('shop', 'orders', { data: docs }), 'status'), Array(4).fill('ADDED'));
  const patch = [{ _id: 'o3', patch: [{ op: 'INCREMENT', path: '/n', value: 27 }] }];
  assert.deepEqual(await names(rs.documents.patchDocuments('shop', 'orders', { data: patch }), 'status'), ['PATCHED']);
  const { last_offset } = await rs.documents.deleteDocuments('shop', 'orders', { data: [{ _id: 'o4' }] });
  assert.ok((await data(rs.collections.getCollectionOffsets('shop', 'orders', { name: [last_offset] }))).passed);
  assert.ok((await data(rs.virtualInstances.getMountOffsets('main', 'shop.orders', { name: [last_offset] }))).passed);
});

test('queries', async () => {
  const sql = { query: 'SELECT n FROM shop.orders WHERE n >= :min ORDER BY n', parameters: [{ name: 'min', type: 'int', value: '1' }] };
  assert.deepEqual((await rs.queries.query({ sql })).results, [{ n: 1 }, { n: 2 }, { n: 30 }]);
  assert.deepEqual(await rs.queries.validate({ sql }), { collections: ['shop.orders'], aliases: [], views: [], parameters: ['min'] });
  await assert.rejects(rows('SELECT FROM'), { type: 'QUERY_ERROR', line: 1 });

  const first = await rs.queries.query({ sql, max_initial_results: 2 });
  const last = await rs.queries.getQueryResults(first.query_id, first.pagination.next_cursor, 2);
  assert.deepEqual([last.results, last.results_total_doc_count, last.pagination.next_cursor], [[{ n: 30 }], 3, null]);

  const { query_id } = await rs.queries.query({ sql, async: true });
  let info;
  do info = await data(rs.queries.getQuery(query_id)); while (info.status === 'RUNNING');
  assert.equal((await rs.queries.getQueryResults(query_id, info.pagination.start_cursor)).results.length, 3);
  assert.deepEqual(await data(rs.queries.listActiveQueries()), []);
  assert.equal((await data(rs.queries.cancelQuery(query_id))).status, 'CANCELLED');
  assert.ok((await rs.queries.query({ sql: { query: 'INSERT INTO shop.orders_v2 SELECT 9 AS n' } })).last_offset);
});

test('aliases and views', async () => {
  await rs.aliases.createAlias('shop', { name: 'current', collections: ['shop.orders'] });
  await rs.views.createView('shop', { name: 'total', query: 'SELECT COUNT(*) n FROM shop.current' });
  assert.deepEqual(await rows('SELECT * FROM shop.total'), [{ n: 3 }]);
  await rs.aliases.updateAlias('shop', 'current', { collections: ['shop.orders_v2'] });
  await rs.views.updateView('shop', 'total', { query: 'SELECT SUM(n) n FROM shop.current' });
  assert.deepEqual(await rows('SELECT * FROM shop.total'), [{ n: 9 }]);
  assert.deepEqual((await data(rs.aliases.getAlias('shop', 'current'))).collections, ['shop.orders_v2']);
  assert.match((await data(rs.views.getView('shop', 'total'))).query_sql, /SUM/);
  for (const list of [rs.aliases.listAliases(), rs.aliases.workspaceAliases('shop')]) assert.deepEqual(await names(list), ['current']);
  for (const list of [rs.views.listViews(), rs.views.workspaceViews('shop')]) assert.deepEqual(await names(list), ['total']);
  await assert.rejects(rs.aliases.deleteAlias('shop', 'current'), { type: 'DEPENDENTRESOURCES', message: /shop\.total/ });
  await rs.views.deleteView('shop', 'total');
  await rs.aliases.deleteAlias('shop', 'current');
});

test('query lambdas, shared and scheduled', async () => {
  const ql = rs.queryLambdas;
  const sql = { query: 'SELECT n FROM shop.orders WHERE _id = :id', default_parameters: [{ name: 'id', type: 'string', value: 'o1' }] };
  const { version, public_access_id } = await data(ql.createQueryLambda('shop', { name: 'find', sql, is_public: true }));
  await ql.updateQueryLambda('shop', 'find', { sql: { query: 'SELECT 0 n' } }, false);
  await ql.createQueryLambdaTag('shop', 'find', { tag_name: 'live', version });
  const parameters = [{ name: 'id', type: 'string', value: 'o2' }];
  assert.deepEqual((await ql.executeQueryLambda('shop', 'find', version)).results, [{ n: 1 }]);
  assert.deepEqual((await ql.executeQueryLambdaByTag('shop', 'find', 'live', { parameters })).results, [{ n: 2 }]);
  assert.deepEqual((await ql.executeQueryLambdaByTag('shop', 'find', 'latest')).results, [{ n: 0 }]);
  assert.deepEqual((await data(ql.getQueryLambdaVersion('shop', 'find', version))).sql, sql);
  assert.equal((await data(ql.getQueryLambdaTagVersion('shop', 'find', 'live'))).version.version, version);
  assert.deepEqual(await names(ql.listQueryLambdaTags('shop', 'find'), 'tag_name'), ['latest', 'live']);
  assert.deepEqual(await names(ql.listQueryLambdaVersions('shop', 'find'), 'state'), ['ACTIVE', 'ACTIVE']);
  for (const list of [ql.listAllQueryLambdas(), ql.listQueryLambdasInWorkspace('shop')]) assert.deepEqual(await names(list, 'version_count'), [2]);

  const shared = new api.SharedLambdasApi({}, host, fetch);
  assert.deepEqual((await shared.executePublicQueryLambdaWithParams(public_access_id, { parameters })).results, [{ n: 2 }]);
  const apikey = process.env.BASALT_API_KEY;
  const withKey = (url, options) => fetch(url, { ...options, headers: { ...options.headers, Authorization: `ApiKey ${apikey}` } });
  const scheduled = new api.ScheduledLambdasApi({}, host, withKey);
  const { rrn } = await data(scheduled.createScheduledLambda('shop', { apikey, cron_string: '0 0 29 2 *', ql_name: 'find', tag: 'live' }));
  assert.equal((await data(scheduled.updateScheduledLambda('shop', rrn, { total_times_to_execute: 3 }))).total_times_to_execute, 3);
  await scheduled.deleteScheduledLambda('shop', rrn);
  assert.match((await data(new api.DeploymentSettingsApi({}, host, withKey).getDeploymentSettings())).default_query_vi, /^rrn:vi:/);

  await ql.deleteQueryLambdaTag('shop', 'find', 'live');
  await ql.deleteQueryLambdaVersion('shop', 'find', version);
  await ql.deleteQueryLambda('shop', 'find');
  await fails(ql.listQueryLambdaVersions('shop', 'find'), 'NOTFOUND');
});

test('roles, users and keys', async () => {
  const roles = rs.customRolesBeta;
  const privileges = [{ action: 'QUERY_DATA_WS', resource_name: 'shop', cluster: '*ALL*' }];
  await roles.createRole({ role_name: 'tenant', privileges });
  await roles.updateRole('tenant', { row_policies: [{ filter: 'tenant = 0' }] });
  assert.deepEqual((await data(roles.getRole('tenant'))).privileges, privileges);
  assert.deepEqual(await names(roles.listRoles(), 'role_name'), ['admin', 'member', 'read-only', 'tenant']);

  const email = 'ann@example.com';
  await rs.users.createUser({ email, roles: ['member'] });
  await rs.users.updateUser(email, { roles: ['tenant'] });
  assert.deepEqual((await rs.users.getUser(email)).roles, ['tenant']);
  assert.deepEqual(await names(rs.users.listUsers(), 'email'), [(await rs.users.getCurrentUser()).email, email]);
  await rs.users.deleteUser(email);

  const { key } = await data(rs.apikeys.createApiKey({ name: 'app', role: 'tenant' }));
  assert.deepEqual(await rows('SELECT n FROM shop.orders', connect(key)), [{ n: 2 }]);
  await fails(connect(key).workspaces.listWorkspaces(), 'FORBIDDEN');
  assert.notEqual((await data(rs.apikeys.getApiKey('self', 'app'))).key, key);
  await rs.apikeys.updateApiKey('app', 'self', { state: 'SUSPENDED' });
  assert.deepEqual(await names(rs.apikeys.listApiKeys('self'), 'state'), ['ACTIVE', 'SUSPENDED']);
  await fails(rows('SELECT 1', connect(key)), 'AUTHEXCEPTION');
  await rs.apikeys.deleteApiKey('app', 'self');
  await roles.deleteRole('tenant');
});

test('the organization and its virtual instance', async () => {
  assert.equal((await data(rs.orgs.getOrganization())).clusters[0].apiserver_url, host);
  const vis = rs.virtualInstances;
  const [{ id, rrn, name }] = await data(vis.listVirtualInstances());
  assert.deepEqual([name, (await data(vis.getVirtualInstance(rrn))).state], ['main', 'ACTIVE']);
  assert.deepEqual((await vis.queryVirtualInstance(id, { sql: { query: 'SELECT 1 n' } })).results, [{ n: 1 }]);
  assert.deepEqual(await data(vis.getVirtualInstanceQueries(id)), []);
  assert.deepEqual(await names(vis.listCollectionMounts(id), 'collection_path'), ['shop.orders', 'shop.orders_v2']);
  assert.equal((await data(vis.getCollectionMount(id, 'shop.orders'))).state, 'ACTIVE');
});

test('deleting everything', async () => {
  await fails(rs.workspaces.deleteWorkspace('shop'), 'DEPENDENTRESOURCES');
  for (const name of ['orders', 'orders_v2']) await rs.collections.deleteCollection('shop', name);
  await rs.workspaces.deleteWorkspace('shop');
  await fails(rs.workspaces.getWorkspace('shop'), 'NOTFOUND');
});
