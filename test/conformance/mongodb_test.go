//go:build services

package conformance

import (
	"context"
	"fmt"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/basalt-db/basalt/test/internal/service"
)

type mongoDB struct {
	*service.Server
	port   int
	client *mongo.Client
}

func mongoURI(address string) object {
	return object{"connection_uri": "mongodb://" + address + "/?directConnection=true"}
}

func (m *mongoDB) address() string { return fmt.Sprint("127.0.0.1:", m.port) }

func startMongoDB(t *testing.T, replicated bool) *mongoDB {
	dir, m := service.Dir(t), &mongoDB{port: service.Port(t)}
	args := []string{"--dbpath", dir, "--bind_ip", "127.0.0.1", "--port", fmt.Sprint(m.port), "--nounixsocket", "--wiredTigerCacheSizeGB", "0.25",
		"--setParameter", "diagnosticDataCollectionEnabled=false", "--setParameter", "enableTestCommands=1"}
	if replicated {
		args = append(args, "--replSet", "rs0", "--oplogSize", "100")
	}
	m.Server = service.Start(t, service.Command(t, dir, service.Conda(t, "mongodb", "mongod"), args...), service.Listening(m.port))
	var err error
	m.client, err = mongo.Connect(options.Client().ApplyURI(mongoURI(m.address())["connection_uri"].(string)))
	must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = m.client.Disconnect(ctx)
	})
	if replicated {
		m.run(t, "admin", `{"replSetInitiate": {"_id": "rs0", "members": [{"_id": 0, "host": "`+m.address()+`"}]}}`)
		m.awaitPrimary(t)
	}
	return m
}

func (m *mongoDB) awaitPrimary(t *testing.T) {
	eventually(t, func() error {
		_, err := m.client.Database("app").Collection("pulse").InsertOne(t.Context(), bson.M{})
		return err
	})
}

// run runs a command that is written in Extended JSON.
func (m *mongoDB) run(t *testing.T, database, command string) {
	t.Helper()
	var doc bson.D
	must(t, bson.UnmarshalExtJSON([]byte(command), false, &doc))
	must(t, m.client.Database(database).RunCommand(t.Context(), doc).Err())
}

func TestMongoDB(t *testing.T) {
	t.Parallel()
	m, server := startMongoDB(t, true), startBasalt(t)
	test := func(name string, body func(b *basalt, run func(string), follow func())) {
		t.Run(name, func(t *testing.T) {
			b := server.in(t)
			body(b, func(command string) { t.Helper(); m.run(t, "app", command) }, func() {
				must(t, b.follow(name, "mongodb", mongoURI(m.address()), object{"database_name": "app", "collection_name": name}))
			})
		})
	}

	test("conforms", func(b *basalt, run func(string), _ func()) {
		run(`{"create": "docs", "changeStreamPreAndPostImages": {"enabled": true}}`)
		t, g := b.t, newGate(b.t, m.port)
		conform(t, upstream{
			kind: "mongodb", integration: mongoURI(g.address), settings: object{"database_name": "app", "collection_name": "docs"},
			gate: g, initial: 6000, atomic: true,
			restart: func() { m.Restart(); m.awaitPrimary(t) },
			apply: func(changes []change) {
				var writes []mongo.WriteModel
				for _, c := range changes {
					if c.old != nil && c.new != nil && c.old.ID == c.new.ID {
						writes = append(writes, mongo.NewUpdateOneModel().SetFilter(bson.M{"_id": c.old.ID}).SetUpdate(bson.M{"$set": c.new}))
						continue
					}
					if c.old != nil {
						writes = append(writes, mongo.NewDeleteOneModel().SetFilter(bson.M{"_id": c.old.ID}))
					}
					if r := c.new; r != nil {
						writes = append(writes, mongo.NewInsertOneModel().SetDocument(bson.M{"_id": r.ID, "id": r.ID, "n": r.N, "text": r.Text}))
					}
				}
				must(t, m.client.UseSession(t.Context(), func(ctx context.Context) error {
					_, err := mongo.SessionFromContext(ctx).WithTransaction(ctx, func(ctx context.Context) (any, error) {
						return m.client.Database("app").Collection("docs").BulkWrite(ctx, writes)
					})
					return err
				}))
			},
		})
	})

	test("typed", func(b *basalt, run func(string), follow func()) {
		const fields = `"big": {"$numberLong": "9007199254740993"}, "price": {"$numberDecimal": "12.340"}, "at": {"$date": "2024-06-01T10:00:00.123Z"},
			"raw": {"$binary": {"base64": "AP8=", "subType": "00"}}, "nest": {"list": [1, {"a": 2}], "gone": true}, "top": 1, "_op": "DELETE"`
		const q = `SELECT _id, big, price, TYPEOF("at") AS "at", TYPEOF(raw) AS raw, nest, TYPEOF(top) AS top, _op_ FROM typed ORDER BY _id`
		want := func(last, nest, top string) string {
			return `{"_id": "65000000000000000000000` + last + `", "big": 9007199254740993, "price": 12.340, "at": "timestamp", "raw": "bytes", "nest": ` + nest + `, "top": "` + top + `", "_op_": "DELETE"}`
		}
		const nest = `{"list": [1, {"a": 2}], "gone": true}`
		run(`{"insert": "typed", "documents": [{"_id": {"$oid": "650000000000000000000001"}, ` + fields + `}]}`)
		follow()
		b.await(q, "["+want("1", nest, "int")+"]")
		run(`{"insert": "typed", "documents": [{"_id": {"$oid": "650000000000000000000002"}, ` + fields + `}]}`)
		b.await(q, "["+want("1", nest, "int")+","+want("2", nest, "int")+"]")
		run(`{"update": "typed", "updates": [{"q": {}, "multi": true, "u": {"$set": {"nest.list.1.a": 3}, "$unset": {"nest.gone": 1, "top": 1}}}]}`)
		run(`{"delete": "typed", "deletes": [{"q": {"_id": {"$oid": "650000000000000000000001"}}, "limit": 1}]}`)
		b.await(q, "["+want("2", `{"list": [1, {"a": 3}]}`, "undefined")+"]")
	})

	test("imageless", func(b *basalt, run func(string), follow func()) {
		run(`{"create": "imageless", "changeStreamPreAndPostImages": {"enabled": true}}`)
		follow()
		for n := range 2 {
			run(fmt.Sprintf(`{"update": "imageless", "updates": [{"q": {"_id": 1}, "upsert": true, "u": {"$set": {"n": %d}}}]}`, n))
			b.await(`SELECT n FROM imageless`, fmt.Sprintf(`[{"n": %d}]`, n))
		}
		run(`{"collMod": "imageless", "changeStreamPreAndPostImages": {"enabled": false}}`)
		run(`{"update": "imageless", "updates": [{"q": {}, "u": {"$inc": {"n": 1}}}]}`)
		b.await(`SELECT n FROM imageless`, `[{"n": 2}]`)
	})

	test("mixed", func(b *basalt, run func(string), follow func()) {
		run(`{"insert": "mixed", "documents": [{"_id": 1, "n": 1}, {"_id": "", "n": 2}, {"_id": {"a": 1}, "n": 3}, {"_id": "\"\"", "n": 4}, {"_id": "1", "n": 5}]}`)
		follow()
		const q = `SELECT SUM(n) AS n FROM mixed`
		b.await(q, `[{"n": 15}]`)
		b.expect(`SELECT n FROM mixed WHERE _id = '1'`, `[{"n": 5}]`, "the usual sort of id")
		run(`{"delete": "mixed", "deletes": [{"q": {"_id": 1}, "limit": 1}, {"q": {"n": 3}, "limit": 1}]}`)
		b.await(q, `[{"n": 11}]`)
		run(`{"insert": "next", "documents": [{"n": 100}]}`)
		m.run(b.t, "admin", `{"renameCollection": "app.next", "to": "app.mixed", "dropTarget": true}`)
		b.await(q, `[{"n": 100}]`)
		run(`{"drop": "mixed"}`)
		b.await(q, `[{"n": null}]`)
		run(`{"insert": "mixed", "documents": [{"n": 7}]}`)
		b.await(q, `[{"n": 7}]`)
	})

	// Rolling a real oplog over is slow, so the server is told to give the error that it then gives.
	test("lost", func(b *basalt, run func(string), _ func()) {
		run(`{"insert": "lost", "documents": [{"_id": 1}, {"_id": 2}]}`)
		must(b.t, b.follow("lost", "mongodb", object{"connection_uri": mongoURI(m.address())["connection_uri"].(string) + "&appName=lost"}, object{"database_name": "app", "collection_name": "lost"}))
		b.await(`SELECT _id FROM lost ORDER BY _id`, `[{"_id": "1"}, {"_id": "2"}]`)
		m.run(b.t, "admin", `{"configureFailPoint": "failCommand", "mode": {"times": 1}, "data": {"failCommands": ["getMore"], "errorCode": 286, "appName": "lost"}}`)
		b.awaitError("lost", "the oplog no longer has")
		run(`{"delete": "lost", "deletes": [{"q": {"_id": 1}, "limit": 1}]}`)
		b.resync("lost")
		b.await(`SELECT _id FROM lost`, `[{"_id": "2"}]`)
	})

	test("checks", func(b *basalt, _ func(string), _ func()) {
		missing := object{"database_name": "app", "collection_name": "missing"}
		b.refused("mongodb", mongoURI(m.address()), missing, "has no collection")
		b.refused("mongodb", mongoURI(startMongoDB(b.t, false).address()), missing, "--replSet")
	})
}
