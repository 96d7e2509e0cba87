// Package cli is the basalt command.
//
// Results go to standard output and everything else to standard error. Text that came from data or from a server
// passes through printable before it is shown to a person.
package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/basalt-db/basalt/internal/node"
)

const defaultHTTP = "127.0.0.1:8480"

// Exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
)

type commands struct {
	Demo  demoCommand  `cmd:"" help:"Try Basalt on sample data, in a temporary folder."`
	Serve serveCommand `cmd:"" help:"Run the database."`
	Load  loadCommand  `cmd:"" help:"Load files into a collection: JSON, CSV, Parquet and more."`
	SQL   sqlCommand   `cmd:"" help:"Run a query, a script on standard input, or an interactive shell."`

	Backup  backupCommand  `cmd:"" help:"Copy a running database to a folder or a bucket, adding only what is new."`
	Restore restoreCommand `cmd:"" help:"Make a data folder from a backup."`
	Check   checkCommand   `cmd:"" help:"Verify every checksum in a data folder, or in backups."`

	Key        keyCommand        `cmd:"" help:"Print the admin key that a running server saved for this user."`
	Completion completionCommand `cmd:"" help:"Print the script that completes these commands in bash, zsh or fish."`
	Version    versionCommand    `cmd:"" help:"Print the version."`
}

// keyDirFlag is shared by the commands that save the admin key and those that look for it.
type keyDirFlag struct {
	KeyDir string `help:"Folder of saved admin keys." default:"${keydir}" placeholder:"DIR"`
}

func newParser() *kong.Kong {
	return kong.Must(&commands{},
		kong.Name("basalt"),
		kong.Description(description),
		kong.DefaultEnvars("BASALT"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{
			"http": defaultHTTP, "keydir": node.DefaultKeyDir(), "history": defaultHistory(), "formats": strings.Join(formats, ","),
		},
	)
}

// Main runs the command with these arguments and returns its exit status.
func Main(args []string) int {
	parser := newParser()
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help":
		args = slices.Concat(args[1:], []string{"--help"})
	case args[0] == "--version":
		args = []string{"version"}
	case args[0] == completeWords:
		fmt.Print(completeArguments(parser.Model.Node, args[1:]))
		return 0
	}
	command, err := parser.Parse(args)
	if err != nil {
		warnf("basalt: %v (see basalt --help)", err)
		return exitUsage
	}
	if err := command.Run(); err != nil {
		report(err)
		return exitFailure
	}
	return 0
}

// report shows an error, with the place in the SQL if it has one.
func report(err error) {
	warnf("basalt: %v", err)
	if placed, ok := errors.AsType[*placedError](err); ok {
		fmt.Fprint(os.Stderr, placed.excerpt())
	}
}

// warnf writes one line to standard error.
func warnf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, printable(fmt.Sprintf(format, args...)))
}

// counted returns "1 row", "2 rows" and so on.
func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
