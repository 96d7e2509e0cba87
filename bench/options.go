package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

type options struct {
	measure.Options
	docs         int
	scale        float64
	seed         uint64
	engines      []suite.Engine
	ways         []suite.Engine
	queries      *regexp.Regexp
	loadOnly     bool
	generateOnly bool
}

// parseOptions reads the flags that all suites share, after the command has added its own.
func parseOptions(flags *flag.FlagSet, c command, args []string) (o options, err error) {
	// Not under the home folder, where PostgreSQL could not reach it when started by root.
	cache := fmt.Sprintf("/var/tmp/basalt-bench-%d", os.Geteuid())

	engines := flags.String("engines", c.engines, "the engines to run, in order")
	queries := flags.String("queries", "", "run only the queries whose names match this `regexp`")
	if c.docs > 0 {
		flags.IntVar(&o.docs, "docs", c.docs, "number of documents")
	}
	if c.scale > 0 {
		flags.Float64Var(&o.scale, "scale", c.scale, "scale factor")
	}
	flags.Uint64Var(&o.seed, "seed", 1, "seed of the data and of the parameters")
	flags.StringVar(&o.Cache, "cache", cache, "`folder` that the peers are installed in")
	flags.StringVar(&o.Dir, "dir", "", "`folder` for the generated files and the databases (default: data in the cache)")
	flags.StringVar(&o.Basalt, "basalt", "", "`path` of the basalt binary (default: build the parent folder)")
	if c.run == nil {
		flags.Func("also", "further `ways` to run Basalt, such as wire,updates,wire+updates,tuned", o.addWays)
		flags.IntVar(&o.Updates, "updates", 1000, "documents written a second, for --also updates")
		flags.DurationVar(&o.Rehearse, "rehearse", time.Minute, "how long self-tuning and OpenSearch see the queries before they are timed")
		flags.IntVar(&o.Clients, "clients", 0, "also send the selective queries from this many connections")
	}
	flags.BoolVar(&o.Reuse, "reuse", false, "use the databases of an earlier run")
	flags.BoolVar(&o.Reload, "reload", false, "with --reuse, load Basalt again")
	flags.BoolVar(&o.loadOnly, "load-only", false, "load the databases for a later --reuse, and stop")
	flags.BoolVar(&o.generateOnly, "generate-only", false, "generate the files and print their paths")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if o.queries, err = regexp.Compile(*queries); err != nil {
		return o, fmt.Errorf("--queries: %w", err)
	}
	for name := range strings.SplitSeq(*engines, ",") {
		if !slices.Contains(strings.Split(c.engines, ","), name) || slices.Contains(o.engines, suite.Engine(name)) {
			return o, fmt.Errorf("--engines: %q is unknown or repeated; choose from %s", name, c.engines)
		}
		o.engines = append(o.engines, suite.Engine(name))
	}
	if o.docs < 0 || o.scale < 0 || o.docs == 0 && c.docs > 0 || o.scale == 0 && c.scale > 0 {
		return o, errors.New("the size must be positive")
	}
	if o.Dir == "" {
		o.Dir = filepath.Join(o.Cache, "data")
	}
	for _, path := range []*string{&o.Cache, &o.Dir, &o.Basalt} {
		if *path != "" {
			if *path, err = filepath.Abs(*path); err != nil {
				return o, err
			}
		}
	}
	return o, nil
}

func (o *options) addWays(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		name := suite.Basalt + "+" + suite.Engine(item)
		for _, way := range name.Ways() {
			if way != suite.Wire && way != suite.Updates && way != suite.Tuned {
				return fmt.Errorf("there is no way %q", way)
			}
		}
		o.ways = append(o.ways, name)
	}
	return nil
}

// withWays lists the engines, with Basalt's further ways after it.
func (o options) withWays() []suite.Engine {
	at := slices.Index(o.engines, suite.Basalt)
	if at < 0 {
		return o.engines
	}
	return slices.Insert(slices.Clone(o.engines), at+1, o.ways...)
}

// ownFolder makes dir, and refuses one that another user owns: programs are run from it.
func ownFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s belongs to another user; choose another --cache", dir)
	}
	return nil
}
