package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// version is set by the linker in a package. Other builds have the version that Go gives the module.
var version string

type versionCommand struct{}

func (versionCommand) Run() error {
	module := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		module = strings.Trim(info.Main.Version, "v()")
	}
	_, err := fmt.Printf("basalt %s %s/%s %s\n", cmp.Or(version, module, "devel"), runtime.GOOS, runtime.GOARCH, runtime.Version())
	return err
}
