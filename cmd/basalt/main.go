// Command basalt is the Basalt database server and its client.
package main

import (
	"os"

	"github.com/basalt-db/basalt/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
