// Package mongodb follows a MongoDB collection: a scan, then its change stream.
//
// The stream is read from a moment before the scan began. Every change gives a whole document, so those that the scan
// already saw do no harm, and an interrupted scan can go on from its last _id.
package mongodb

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/mirror"
)

func init() {
	source.Register(source.Kind[integration, settings]{Name: "mongodb", Mirror: true, Open: open})
}

type integration mirror.Integration

var (
	// The other options name files, or the credentials of the machine.
	allowedOptions = []string{
		"appName", "authMechanism", "authSource", "compressors", "connectTimeoutMS", "directConnection", "journal", "loadBalanced", "maxIdleTimeMS",
		"maxPoolSize", "minPoolSize", "readPreference", "replicaSet", "retryReads", "retryWrites", "serverSelectionTimeoutMS", "srvServiceName", "ssl", "tls", "tlsInsecure", "w",
	}
	mechanisms = []string{"SCRAM-SHA-256", "SCRAM-SHA-1", "MONGODB-X509", "PLAIN"}
)

// Validate reads the string itself, since the driver opens files and asks DNS while it parses.
func (i integration) Validate() error {
	scheme, rest, _ := strings.Cut(string(i.ConnectionURI), "://")
	address, query, _ := strings.Cut(rest, "?")
	hosts, _, _ := strings.Cut(address[strings.LastIndex(address, "@")+1:], "/")
	if scheme != "mongodb" && scheme != "mongodb+srv" || hosts == "" || strings.Contains(hosts, "%") || strings.ContainsAny(query, "@?") {
		return errors.New("connection_uri must be like mongodb://USER:PASSWORD@HOST:27017/?replicaSet=NAME, with special characters percent-encoded")
	}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		name, setting, _ := strings.Cut(pair, "=")
		if !slices.ContainsFunc(allowedOptions, func(option string) bool { return strings.EqualFold(option, name) }) {
			return mirror.BadOption(name, allowedOptions)
		}
		if setting, _ = url.QueryUnescape(setting); strings.EqualFold(name, "authMechanism") && !slices.Contains(mechanisms, strings.ToUpper(setting)) {
			return fmt.Errorf("authMechanism must be one of %s", strings.Join(mechanisms, ", "))
		}
	}
	_, err := i.TLS.Config()
	return err
}

type settings struct {
	DatabaseName   string `json:"database_name"`
	CollectionName string `json:"collection_name"`
	// RetrieveFullDocument is accepted for Rockset's clients. Whole documents are always read.
	RetrieveFullDocument bool `json:"retrieve_full_document"`
}

func (s settings) Validate() error {
	if s.DatabaseName == "" || s.CollectionName == "" {
		return errors.New("database_name and collection_name are required")
	}
	return nil
}

type tailer struct {
	settings
	integration integration
	env         source.Env
}

func open(env source.Env, i integration, s settings) (source.Source, error) {
	return &tailer{s, i, env}, i.Validate()
}

// DialContext makes the driver's connections, which are never to a local socket.
func (t *tailer) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	return t.env.Dial(ctx, "tcp", address)
}

// with calls use with a context that has a causally consistent session. Only what a majority has is read, since the rest
// may be rolled back.
func (t *tailer) with(ctx context.Context, use func(context.Context, *mongo.Collection) error) error {
	config := options.Client().SetAppName("basalt").SetServerSelectionTimeout(5 * time.Second).ApplyURI(string(t.integration.ConnectionURI)).
		SetDialer(t).SetMinPoolSize(0).SetReadConcern(readconcern.Majority()).SetReadPreference(readpref.Primary())
	if t.integration.TLS != (source.Certificates{}) {
		secure, err := t.integration.TLS.Config()
		if err != nil {
			return err
		}
		secure.InsecureSkipVerify = config.TLSConfig != nil && config.TLSConfig.InsecureSkipVerify
		config.SetTLSConfig(secure)
	}
	client, err := mongo.Connect(config)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = client.Disconnect(ctx) // Nothing is left to lose.
	}()
	if err := client.Ping(ctx, nil); err != nil {
		return fmt.Errorf("cannot connect (check the hosts, user, password and authSource in connection_uri; "+
			"add directConnection=true if the members are known to each other by other addresses): %w", err)
	}
	return client.UseSession(ctx, func(ctx context.Context) error {
		return use(ctx, client.Database(t.DatabaseName).Collection(t.CollectionName))
	})
}

func hasCode(err error, codes ...int) bool {
	refusal, ok := errors.AsType[mongo.ServerError](err)
	return ok && slices.ContainsFunc(codes, refusal.HasErrorCode)
}

// The server's error codes.
const (
	unauthorized     = 13
	cursorLost       = 136
	streamFatal      = 280
	historyLost      = 286
	needsReplication = 40573
)

func (t *tailer) Check(ctx context.Context) error {
	return t.with(ctx, func(ctx context.Context, c *mongo.Collection) error {
		stream, err := c.Watch(ctx, mongo.Pipeline{})
		if err == nil {
			defer func() { _ = stream.Close(ctx) }()
			_, _, err = begin(ctx, c)
		}
		switch {
		case hasCode(err, needsReplication):
			return errors.New("change streams need a replica set, of which one member will do; start mongod with --replSet rs0, and run rs.initiate()")
		case hasCode(err, unauthorized):
			return fmt.Errorf("%w; grant the user the role read on the database %q", err, t.DatabaseName)
		case err != nil:
			return err
		}
		// Without more rights than to read, a user may list only the names of what it may read.
		names, err := c.Database().ListCollectionNames(ctx, bson.M{"name": t.CollectionName}, options.ListCollections().SetAuthorizedCollections(true))
		if err == nil && len(names) == 0 {
			return fmt.Errorf("the database %q has no collection %q; check the names, or create it", t.DatabaseName, t.CollectionName)
		}
		return err
	})
}

func (t *tailer) Run(ctx context.Context, feed *source.Feed) error {
	return t.with(ctx, func(ctx context.Context, c *mongo.Collection) error {
		r := &reader{collection: c, feed: feed, writer: feed.Writer()}
		for {
			if err := r.copy(ctx); err != nil {
				return err
			} else if err := r.follow(ctx); err != nil {
				return err
			}
		}
	})
}
