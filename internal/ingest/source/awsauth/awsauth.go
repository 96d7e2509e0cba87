// Package awsauth turns an integration's credentials into the configuration of an AWS client.
package awsauth

import (
	"cmp"
	"context"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/source"
)

// Credentials is the integration block of every AWS service. A block with more settings embeds it.
type Credentials struct {
	Key      *Key   `json:"aws_access_key"`
	Role     *Role  `json:"aws_role"`
	Endpoint string `json:"endpoint"` // Of a service that is not AWS's own.
}

// Key is an access key.
type Key struct {
	ID     string        `json:"aws_access_key_id"`
	Secret source.Secret `json:"aws_secret_access_key"`
	Token  source.Secret `json:"aws_session_token"`
}

// Role is a role that the key, or else the server's own identity, assumes.
type Role struct {
	ARN        string        `json:"aws_role_arn"`
	ExternalID source.Secret `json:"aws_external_id"`
}

// Validate refuses incomplete credentials.
func (c *Credentials) Validate() error {
	switch {
	case c.Key != nil && (c.Key.ID == "" || c.Key.Secret == ""):
		return fault.New(fault.Invalid, "aws_access_key needs aws_access_key_id and aws_secret_access_key")
	case c.Role != nil && c.Role.ARN == "":
		return fault.New(fault.Invalid, "aws_role needs aws_role_arn")
	}
	return CheckEndpoint(c.Endpoint)
}

// CheckEndpoint refuses an endpoint that is neither empty nor a plain HTTP address.
func CheckEndpoint(endpoint string) error {
	if u, err := url.Parse(endpoint); endpoint != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "") {
		return fault.New(fault.Invalid, "the endpoint must be like https://host:port, without a password or a query")
	}
	return nil
}

// Config returns a client's configuration. Without a key it uses the server's own identity if env allows that, and
// otherwise signs nothing. That identity is never used with a custom endpoint, which could replay what it signs.
func (c Credentials) Config(ctx context.Context, env source.Env, region string) (aws.Config, error) {
	cfg := aws.Config{Region: region, HTTPClient: env.HTTP, Credentials: aws.AnonymousCredentials{}}
	switch {
	case c.Key != nil:
		cfg.Credentials = credentials.NewStaticCredentialsProvider(c.Key.ID, string(c.Key.Secret), string(c.Key.Token))
	case env.Ambient && c.Endpoint == "":
		own, err := config.LoadDefaultConfig(ctx)
		if err != nil {
			return cfg, err
		}
		cfg.Credentials, cfg.Region = own.Credentials, cmp.Or(region, own.Region)
	case c.Role != nil:
		return cfg, fault.New(fault.Forbidden, "aws_role needs an aws_access_key to assume it with, or a server started with --ambient-credentials")
	}
	if cfg.Region = cmp.Or(cfg.Region, "us-east-1"); c.Endpoint != "" {
		cfg.BaseEndpoint = &c.Endpoint
	}
	if c.Role != nil {
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), c.Role.ARN, func(o *stscreds.AssumeRoleOptions) {
			if o.RoleSessionName = "basalt"; c.Role.ExternalID != "" {
				o.ExternalID = aws.String(string(c.Role.ExternalID))
			}
		}))
	}
	return cfg, nil
}
