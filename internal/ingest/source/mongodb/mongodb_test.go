package mongodb

import (
	"testing"

	"github.com/basalt-db/basalt/internal/ingest/source"
)

func TestConnectionStringsNameNothingLocal(t *testing.T) {
	for uri, allowed := range map[string]bool{
		"mongodb://u:p%40@a:1,b:2/db?replicaSet=rs0&authMechanism=scram-sha-256": true,
		"mongodb+srv://u:p@cluster.test/?retryWrites=true&w=majority":            true,
		"mongodb://%2Frun%2Fmongodb.sock":                                        false,
		"mongodb://h/?tlsCAFile=f":                                               false,
		"mongodb://h/?tls=true;TLSCERTIFICATEKEYFILE=f":                          false,
		"mongodb://h/?tls%43AFile=f":                                             false,
		"mongodb://u?appName=@h/?tlsCAFile=f":                                    false,
		"mongodb://h/?authMechanism=MONGODB-AWS":                                 false,
		"mongodb://h/?AUTHMECHANISM=MONGODB%2DOIDC":                              false,
		"mongodb://h/?authMechanismProperties=ENVIRONMENT:k8s":                   false,
	} {
		if err := (integration{ConnectionURI: source.Secret(uri)}).Validate(); (err == nil) != allowed {
			t.Errorf("%s: %v", uri, err)
		}
	}
}
