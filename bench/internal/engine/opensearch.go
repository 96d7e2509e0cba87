package engine

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// OpenSearch is a server of one node. Its set-up is the mappings of its one index, and its queries are searches: see [OpenSearch.Query].
type OpenSearch struct {
	*Client
	data   string
	server *process
}

func startOpenSearch(ctx context.Context, cache, dir string) (Engine, error) {
	prefix := filepath.Join(cache, "opensearch-3.5")
	if err := install(ctx, prefix, "micromamba", "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", "opensearch=3.5"); err != nil {
		return nil, err
	}
	home := filepath.Join(prefix, "libexec", "opensearch")
	ports, err := freePorts(2)
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Join(home, "plugins"), 0o755), configureOpenSearch(home, dir))
	}
	if err != nil {
		return nil, err
	}
	o := &OpenSearch{Client: &Client{address: loopback + ":" + ports[0]}, data: filepath.Join(dir, "data")}
	cmd := exec.Command(filepath.Join(home, "bin", "opensearch"))
	for _, setting := range []string{
		"discovery.type=single-node", "network.host=" + loopback, "http.port=" + ports[0], "transport.port=" + ports[1],
		"path.data=" + o.data, "path.logs=" + filepath.Join(dir, "logs"), "cluster.routing.allocation.disk.threshold_enabled=false",
	} {
		cmd.Args = append(cmd.Args, "-E"+setting)
	}
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "OPENSEARCH_JAVA_HOME="+filepath.Join(prefix, "lib", "jvm"),
		"OPENSEARCH_PATH_CONF="+filepath.Join(dir, "config"), "OPENSEARCH_TMPDIR="+filepath.Join(dir, "tmp"), "OPENSEARCH_JAVA_OPTS=-Xms2g -Xmx2g")
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	if o.server, err = spawn(cmd, dir, syscall.SIGTERM); err != nil {
		return nil, err
	}
	ready := func() error {
		_, err := o.Do(ctx, http.MethodGet, "/_cluster/health?wait_for_status=green&timeout=1s", nil)
		return err
	}
	// On a busy machine Java needs longer than await allows.
	for start := time.Now(); ready() != nil && ctx.Err() == nil && time.Since(start) < 5*startTimeout; {
		select {
		case <-o.server.exited:
			return nil, o.server.await(ctx, ready)
		case <-time.After(time.Second):
		}
	}
	return o, o.server.await(ctx, ready)
}

// configureOpenSearch copies its settings to dir, less those that would write into its own folder.
func configureOpenSearch(home, dir string) error {
	config := filepath.Join(dir, "config")
	options, err := os.ReadFile(filepath.Join(home, "config", "jvm.options"))
	err = errors.Join(err, os.RemoveAll(config), os.CopyFS(config, os.DirFS(filepath.Join(home, "config"))), os.MkdirAll(filepath.Join(dir, "tmp"), 0o755),
		os.WriteFile(filepath.Join(config, "jvm.options"), regexp.MustCompile(`(?m)^.*logs/.*$`).ReplaceAll(options, nil), 0o644))
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, nobody, nobody))
	})
}

// Connect returns a further client, for another goroutine.
func (o *OpenSearch) Connect() *Client { return &Client{address: o.address} }

// Do sends a request and returns the body of its reply.
func (c *Client) Do(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	reply, _, err := c.call(ctx, method, path, body)
	return bytes.Clone(reply), err
}

// Load makes an index of one shard with the suite's mappings, fills it, and merges it into one segment.
func (o *OpenSearch) Load(ctx context.Context, s *suite.Suite) (load Load, err error) {
	table, mappings := s.Tables[0], s.Setup[suite.OpenSearch].Load[0]
	file, err := os.Open(table.File)
	if err != nil {
		return load, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	send := func(method, path string, body []byte) {
		var reply struct{ Errors bool }
		if err == nil {
			body, err = o.Do(ctx, method, "/"+table.Name+path, body)
		}
		if err == nil && (json.Unmarshal(body, &reply) != nil || reply.Errors) {
			err = fmt.Errorf("%s failed: %.300s", path, body)
		}
	}
	start := time.Now()
	send(http.MethodPut, "", []byte(`{"settings": {"number_of_shards": 1, "number_of_replicas": 0, "refresh_interval": -1,
		"requests.cache.enable": false, "queries.cache.enabled": false}, "mappings": `+mappings+`}`))
	var batch bytes.Buffer
	lines := bufio.NewScanner(file)
	for n := 1; lines.Scan() && err == nil; n++ {
		id, members := []byte(nil), lines.Bytes()[1:]
		if bytes.HasPrefix(members, []byte(`"_id"`)) { // It may not be in the document.
			id, members, _ = bytes.Cut(members, []byte(","))
		}
		fmt.Fprintf(&batch, "{\"index\":{%s}}\n{%s\n", id, members)
		if batch.Len() > 4<<20 || n == table.Docs {
			send(http.MethodPost, "/_bulk?filter_path=errors", batch.Bytes())
			batch.Reset()
		}
	}
	send(http.MethodPost, "/_refresh", nil)
	send(http.MethodPost, "/_flush", nil)
	load.Time = time.Since(start)
	send(http.MethodPost, "/_forcemerge?max_num_segments=1", nil)
	send(http.MethodPost, "/_refresh", nil)
	send(http.MethodPost, "/_flush", nil)
	if load.Tidy, err = time.Since(start)-load.Time, errors.Join(err, lines.Err()); err == nil {
		load.Bytes, err = folderSize(o.data)
	}
	return load, err
}

// Close stops the server.
func (o *OpenSearch) Close() error {
	o.HangUp()
	const terminated = 128 + int(syscall.SIGTERM) // How Java ends after a clean stop.
	if err := o.server.stop(); o.server.cmd.ProcessState.ExitCode() != terminated {
		return err
	}
	return nil
}
