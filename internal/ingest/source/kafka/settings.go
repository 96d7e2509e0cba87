// Package kafka follows a Kafka topic.
//
// It assigns itself every partition and joins no consumer group: the offsets that count are those stored with the rows.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	iam "github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/awsauth"
	"github.com/basalt-db/basalt/internal/ingest/source/kafka/registry"
	"github.com/basalt-db/basalt/internal/ingest/source/stream"
)

func init() {
	source.Register(source.Kind[Integration, Settings]{Name: "kafka", Mirror: true, Events: true, Open: open})
}

// Integration says how to reach a cluster.
type Integration struct {
	Servers  string               `json:"bootstrap_servers"`
	Protocol string               `json:"security_protocol"`
	Login    *Login               `json:"security_config"`
	TLS      *source.Certificates `json:"tls"`
	Registry *registry.Config     `json:"schema_registry_config"`
	AWSKey   *awsauth.Key         `json:"aws_access_key"`
	AWSRole  *awsauth.Role        `json:"aws_role"`

	// Rockset's clients send these. Each message shows its own format.
	V3     bool   `json:"use_v3"`
	Format string `json:"kafka_data_format"`
}

// Login is a SASL user.
type Login struct {
	User      string        `json:"api_key"`
	Password  source.Secret `json:"secret"`
	Mechanism string        `json:"mechanism"`
}

// Settings are a source's.
type Settings struct {
	Topic    string       `json:"kafka_topic_name"`
	Start    stream.Start `json:"offset_reset_policy"`
	KeyAsID  *bool        `json:"key_as_id"` // By default, whether the topic is compacted.
	Envelope string       `json:"envelope"`
	Group    string       `json:"consumer_group_id"`
	ClientID string       `json:"client_id"`
	V3       bool         `json:"use_v3"`
}

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

// Validate refuses settings that cannot work.
func (s *Settings) Validate() error {
	switch {
	case !topicName.MatchString(s.Topic):
		return errors.New("kafka_topic_name must be 1 to 249 letters, digits, dots, hyphens and underscores")
	case !slices.Contains([]string{"", "AUTO", "NONE"}, strings.ToUpper(s.Envelope)):
		return errors.New("envelope must be AUTO or NONE")
	}
	return s.Start.Validate()
}

func (i *Integration) servers() []string {
	return strings.FieldsFunc(i.Servers, func(r rune) bool { return r == ',' || r == ' ' })
}

func (i *Integration) aws() *awsauth.Credentials {
	if i.AWSKey == nil && i.AWSRole == nil {
		return nil
	}
	return &awsauth.Credentials{Key: i.AWSKey, Role: i.AWSRole}
}

func (i *Integration) signsIn() bool { return i.Login != nil || i.aws() != nil }

// protocol defaults to TLS wherever there is a credential to protect.
func (i *Integration) protocol() string {
	switch {
	case i.Protocol != "":
		return strings.ToUpper(i.Protocol)
	case i.signsIn():
		return "SASL_SSL"
	case i.TLS != nil:
		return "SSL"
	}
	return "PLAINTEXT"
}

func (i *Integration) encrypts() bool { return strings.HasSuffix(i.protocol(), "SSL") }

// Validate refuses an integration that cannot work.
func (i *Integration) Validate() error {
	switch protocol := i.protocol(); {
	case len(i.servers()) == 0:
		return errors.New("bootstrap_servers must list brokers, as host:port,host:port")
	case strings.ContainsAny(i.Servers, "/@"):
		return errors.New("bootstrap_servers takes host:port, without a scheme or a user; see security_protocol and security_config")
	case !slices.Contains([]string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, protocol):
		return errors.New("security_protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	case strings.HasPrefix(protocol, "SASL") != i.signsIn():
		return errors.New("security_protocol must be SASL_SSL or SASL_PLAINTEXT exactly when there is a security_config, an aws_role or an aws_access_key")
	case !i.encrypts() && (i.TLS != nil || i.aws() != nil):
		return errors.New("tls and AWS credentials need the security_protocol SSL or SASL_SSL")
	case i.Login != nil && i.aws() != nil:
		return errors.New("give either security_config or AWS credentials")
	}
	_, err := i.tlsConfig()
	if i.Login != nil && err == nil {
		_, err = i.Login.mechanism()
	}
	if i.aws() != nil && err == nil {
		err = i.aws().Validate()
	}
	if i.Registry != nil && err == nil {
		err = i.Registry.Validate()
	}
	return err
}

func (l *Login) mechanism() (sasl.Mechanism, error) {
	if l.User == "" || l.Password == "" {
		return nil, errors.New("security_config needs api_key, the user's name, and secret, the password")
	}
	switch strings.ToUpper(cmp.Or(l.Mechanism, "PLAIN")) {
	case "PLAIN":
		return plain.Auth{User: l.User, Pass: string(l.Password)}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return scram.Auth{User: l.User, Pass: string(l.Password)}.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return scram.Auth{User: l.User, Pass: string(l.Password)}.AsSha512Mechanism(), nil
	}
	return nil, errors.New("security_config.mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
}

func (i *Integration) tlsConfig() (*tls.Config, error) {
	return cmp.Or(i.TLS, new(source.Certificates)).Config()
}

// access returns the options with which a client reaches the cluster.
func (i *Integration) access(ctx context.Context, env source.Env) ([]kgo.Opt, error) {
	secure, err := i.tlsConfig()
	if err != nil {
		return nil, err
	}
	options := []kgo.Opt{kgo.SeedBrokers(i.servers()...), kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		conn, err := env.Dial(ctx, network, address)
		if err != nil || !i.encrypts() {
			return conn, err
		}
		config := secure.Clone()
		config.ServerName, _, _ = net.SplitHostPort(address) // It has been dialled.
		client := tls.Client(conn, config)
		if err := client.HandshakeContext(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("TLS: %w", err), conn.Close())
		}
		return client, nil
	})}
	if i.Login != nil {
		mechanism, err := i.Login.mechanism()
		return append(options, kgo.SASL(mechanism)), err
	} else if i.aws() == nil {
		return options, nil
	}
	config, err := i.aws().Config(ctx, env, "")
	return append(options, kgo.SASL(iam.ManagedStreamingIAM(func(ctx context.Context) (iam.Auth, error) {
		key, err := config.Credentials.Retrieve(ctx)
		return iam.Auth{AccessKey: key.AccessKeyID, SecretKey: key.SecretAccessKey, SessionToken: key.SessionToken}, err
	}))), err
}
