package rest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/basalt-db/basalt/internal/db"
)

func TestSamples(t *testing.T) {
	root := t.TempDir()
	f := startWith(t, db.Options{Dir: t.TempDir(), Manual: true, Sources: db.SourceOptions{FileRoots: []string{root}}})
	sample := func(of, body string) answer {
		return f.do("POST", Prefix+"/ws/commons/samples/"+of, strings.NewReader(body))
	}

	f.want(sample("file?name=a.csv", "zip,n\n00501,9007199254740993\n"), 200, `"documents":[{"n":9007199254740993,"zip":"00501"}]`)
	f.want(sample("file?name=a.json", "{\"n\":1}\n{\"n\":}\n"), 200, `"documents":[{"n":1}],"notes":["A record would be refused`)
	f.want(sample("file?name=a.parquet", "PAR1 and no more"), 400, "")
	if a := sample("file", "["+strings.Repeat(`{"n":1},`, 500)+`{"cut`); strings.Count(a.body, `{"n":1}`) != 20 {
		t.Errorf("the first part of a file gave %.300s", a.body)
	}

	f.want(sample("source", `{"folder":{"path":"."}}`), 200, `"documents":[]`)
	must(0, os.WriteFile(filepath.Join(root, "a.json"), []byte(`{"in":"folder"}`), 0o600))
	f.want(sample("source", `{"folder":{"path":"."}}`), 200, `"documents":[{"in":"folder"}]`)

	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "topic")))
	defer broker.Close()
	producer := must(kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("topic")))
	defer producer.Close()
	for range 30 {
		must(0, producer.ProduceSync(t.Context(), kgo.StringRecord(`{"in":"kafka"}`)).FirstErr())
	}
	f.run("CREATE INTEGRATION k TYPE kafka WITH (bootstrap_servers = '" + broker.ListenAddrs()[0] + "')")
	a := sample("source", `{"integration_name":"k","kafka":{"kafka_topic_name":"topic"}}`)
	if strings.Count(a.body, `"in":"kafka"`) != 20 || !strings.Contains(a.body, `"_meta":{"kafka":`) {
		t.Errorf("a topic gave %.300s", a.body)
	}
}
