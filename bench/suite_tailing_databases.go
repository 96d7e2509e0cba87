package main

import (
	"context"
	"database/sql"
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"

	_ "github.com/go-sql-driver/mysql" // For database/sql.
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	mongooptions "go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/tailing"
)

const changesTable = "CREATE TABLE changes (id bigint PRIMARY KEY, tick bigint, text text)"

func init() {
	database("postgres", postgresUpstream)
	database("mysql", mySQLUpstream)
	database("mongodb", mongoUpstream)
}

// database adds an upstream that has a folder while it runs. start returns shutDown if it got as far as starting.
func database(kind string, start func(ctx context.Context, cache, dir string) (_ tailing.Upstream, shutDown func() error, _ error)) {
	upstreams[kind] = func(ctx context.Context, o options) (u tailing.Upstream, stop func(), err error) {
		dir := filepath.Join(o.Dir, "upstream-"+kind)
		if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
			return u, nil, err
		}
		u, shutDown, err := start(ctx, o.Cache, dir)
		if err != nil && shutDown != nil {
			err = errors.Join(err, shutDown())
		}
		u.Kind = kind
		return u, func() {
			if err := errors.Join(shutDown(), os.RemoveAll(dir)); err != nil {
				log.Print(err)
			}
		}, err
	}
}

func postgresUpstream(ctx context.Context, cache, dir string) (tailing.Upstream, func() error, error) {
	conn, shutDown, err := engine.StartUpstreamPostgres(ctx, cache, dir)
	if err != nil {
		return tailing.Upstream{}, nil, err
	}
	_, err = conn.Exec(ctx, changesTable)
	return tailing.Upstream{
		Integration: map[string]any{"connection_uri": conn.Config().ConnString()}, Settings: map[string]any{"table_name": "changes"},
		Commit: func(ctx context.Context, rows []tailing.Row) error {
			ids, ticks, texts := make([]int, len(rows)), make([]int, len(rows)), make([]string, len(rows))
			for i, r := range rows {
				ids[i], ticks[i], texts[i] = r.ID, r.Tick, r.Text
			}
			_, err := conn.Exec(ctx, `INSERT INTO changes SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::text[])
				ON CONFLICT (id) DO UPDATE SET tick = excluded.tick, text = excluded.text`, ids, ticks, texts)
			return err
		},
	}, shutDown, err
}

func mySQLUpstream(ctx context.Context, cache, dir string) (u tailing.Upstream, _ func() error, _ error) {
	var db *sql.DB
	shutDown, err := engine.StartUpstreamMySQL(ctx, cache, dir, func(address string) (err error) {
		if db == nil {
			if db, err = sql.Open("mysql", "root@tcp("+address+")/?multiStatements=true&interpolateParams=true"); err != nil {
				return err
			}
		}
		u.Integration = map[string]any{"connection_uri": "mysql://root@" + address + "/app"}
		_, err = db.ExecContext(ctx, "CREATE DATABASE app; USE app; "+changesTable)
		return err
	})
	u.Settings = map[string]any{"table_name": "changes"}
	u.Commit = func(ctx context.Context, rows []tailing.Row) error {
		var args []any
		for _, r := range rows {
			args = append(args, r.ID, r.Tick, r.Text)
		}
		_, err := db.ExecContext(ctx, "INSERT INTO app.changes VALUES (?, ?, ?)"+strings.Repeat(", (?, ?, ?)", len(rows)-1)+
			" AS fresh ON DUPLICATE KEY UPDATE tick = fresh.tick, text = fresh.text", args...)
		return err
	}
	if err != nil {
		return u, nil, err
	}
	return u, func() error { return errors.Join(db.Close(), shutDown()) }, nil
}

func mongoUpstream(ctx context.Context, cache, dir string) (u tailing.Upstream, _ func() error, _ error) {
	var client *mongo.Client
	shutDown, err := engine.StartUpstreamMongoDB(ctx, cache, dir, func(address string) (err error) {
		if client == nil {
			uri := "mongodb://" + address + "/?directConnection=true"
			if client, err = mongo.Connect(mongooptions.Client().ApplyURI(uri)); err != nil {
				return err
			}
			u.Integration = map[string]any{"connection_uri": uri}
		}
		// The first command fails once it has succeeded, and the second until the member is the primary.
		_ = client.Database("admin").RunCommand(ctx, bson.M{"replSetInitiate": bson.M{"_id": "rs0", "members": bson.A{bson.M{"_id": 0, "host": address}}}})
		return client.Database("app").CreateCollection(ctx, "changes")
	})
	u.Settings = map[string]any{"database_name": "app", "collection_name": "changes"}
	u.Commit = func(ctx context.Context, rows []tailing.Row) error {
		writes := make([]mongo.WriteModel, len(rows))
		for i, r := range rows {
			writes[i] = mongo.NewReplaceOneModel().SetFilter(bson.M{"_id": r.ID}).SetReplacement(r).SetUpsert(true)
		}
		_, err := client.Database("app").Collection("changes").BulkWrite(ctx, writes)
		return err
	}
	if err != nil {
		return u, nil, err
	}
	return u, func() error { return errors.Join(client.Disconnect(ctx), shutDown()) }, nil
}
