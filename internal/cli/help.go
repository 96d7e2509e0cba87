package cli

// In these texts an indented line is an example. A test checks that each is a valid command line.

const description = `Basalt is a real-time search and analytics database: JSON in, every field indexed, SQL out.

Try it on sample data:

    basalt demo

Or on your own:

    basalt serve --data ./data
    basalt load orders orders.ndjson
    basalt sql "SELECT COUNT(*) FROM orders"`

func (*demoCommand) Help() string {
	return `Examples:

    basalt demo
    basalt demo --once --documents 1000000`
}

func (*serveCommand) Help() string {
	return `Examples:

    basalt serve --data ./data
    basalt serve --data ./data --memory 4GiB --file-root .
    basalt serve --data ./data --http :8480 --tls-cert cert.pem --tls-key key.pem`
}

func (*loadCommand) Help() string {
	return `Examples:

    basalt load orders orders.ndjson
    basalt load shop.events exports/ "logs/**/*.csv.gz"
    basalt load orders "s3://bucket/orders/?region=eu-west-1"`
}

func (*sqlCommand) Help() string {
	return `Examples:

    basalt sql
    basalt sql "SELECT status, COUNT(*) FROM orders GROUP BY 1"
    basalt sql --format csv < report.sql`
}

func (*backupCommand) Help() string {
	return `Examples:

    basalt backup ./backups --keep 7
    basalt backup "s3://bucket/basalt?region=eu-west-1"`
}

func (*restoreCommand) Help() string {
	return `Example:

    basalt restore ./backups --data ./restored`
}

func (*checkCommand) Help() string {
	return `Examples:

    basalt check --data ./data
    basalt check --backup ./backups`
}

func (*keyCommand) Help() string {
	return `Example:

    PGPASSWORD=$(basalt key) psql -h 127.0.0.1 -p 5480`
}

func (*completionCommand) Help() string {
	return `Put the line for your shell in its startup file:

    eval "$(basalt completion bash)"
    eval "$(basalt completion zsh)"
    basalt completion fish | source`
}
