//go:build services

package cluster

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/test/internal/harness"
)

var suite = flag.String("suite", "", "the arguments of a go test whose databases are to be clusters on real services")

func TestSuiteOnServices(t *testing.T) {
	if *suite == "" {
		t.Skip("it runs only with -suite")
	}
	cmd := exec.Command("go", append([]string{"test", "-count=1", "-tags=services,disable_grpc_modules"}, strings.Fields(*suite)...)...)
	setting := harness.StartServices(t).RealClusters()
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "../..", append(os.Environ(), setting), t.Output(), t.Output()
	if err := cmd.Run(); err != nil {
		t.Error(err)
	}
}
