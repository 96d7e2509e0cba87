//go:build services

package engines

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/basalt-db/basalt/test/internal/harness"
	"github.com/basalt-db/basalt/test/internal/service"
)

// TestLocalProcesses has the CLI make and use an engine, whose nodes the server starts.
func TestLocalProcesses(t *testing.T) {
	servers := harness.StartServices(t)
	rpc := fmt.Sprint("127.0.0.1:", service.Port(t))
	// The Helm chart puts a pod's address in brackets, whatever its kind.
	server := servers.Start("all", "--provision", "local", "--rpc", rpc, "--advertise", "["+strings.Replace(rpc, ":", "]:", 1))
	script := func(sql string) string {
		cmd := servers.Command("sql", "--url", server.URL, "--format", "json")
		cmd.Env, cmd.Stdin = append(cmd.Env, "BASALT_API_KEY="+harness.AdminKey), strings.NewReader(sql)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return string(out)
	}
	// leaves counts those that answer at the address in their log.
	leaves := func() (alive int) {
		for _, log := range must(filepath.Glob(server.Dir + "/data/engines/e/*/log")) {
			if url := regexp.MustCompile(`listening on (\S+)`).FindSubmatch(must(os.ReadFile(log))); url != nil && service.Healthy(string(url[1])+"/healthz")() == nil {
				alive++
			}
		}
		return alive
	}
	await := func(n int) { harness.Eventually(t, fmt.Sprint(n, " leaves run"), func() bool { return leaves() == n }) }

	out := script(`CREATE COLLECTION t; CREATE ENGINE e WITH TYPE = S NODES = 2;
		USE ENGINE e;
		INSERT INTO t SELECT n FROM UNNEST(SEQUENCE(0, 999) AS n);
		SELECT SUM(n) s FROM t;
		USE ENGINE main;
		SELECT COUNT(*) n FROM t;
		SELECT engine FROM _system.query_history WHERE sql LIKE '%FROM t' ORDER BY started_at`)
	if !strings.Contains(out, sum) || !strings.HasSuffix(out, `{"engine":"e"}`+"\n"+`{"engine":"main"}`+"\n") {
		t.Errorf("the script printed:\n%s", out)
	}
	await(2)
	script("STOP ENGINE e")
	await(0)
	if out := script(sumOnE); !strings.Contains(out, sum) {
		t.Errorf("after starting by itself: %s", out)
	}
	await(2)
	out = script(`ALTER ENGINE e SET MOUNT_TYPE = STATIC; ALTER ENGINE e RENAME TO f; TRUNCATE t;
		STOP ENGINE f; ALTER ENGINE f SET SIZE = MEDIUM; USE ENGINE f; SELECT SUM(n) s FROM t`)
	if !strings.Contains(out, sum) {
		t.Errorf("from a static mount, on new nodes and under a new name: %s", out)
	}
	await(1)
	server.SignalAlone(syscall.SIGKILL)
	await(0)

	help := string(must(servers.Command("serve", "--help").Output()))
	for _, variable := range regexp.MustCompile(`BASALT_\w+`).FindAllString(string(must(os.ReadFile("../../deploy/helm/basalt/templates/nodes.yaml"))), -1) {
		if !strings.Contains(help, "$"+variable+")") {
			t.Errorf("the Helm chart sets %s, which is no flag's", variable)
		}
	}
}
