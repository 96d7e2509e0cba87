package db

import (
	// The kinds of source that follow a database.
	_ "github.com/basalt-db/basalt/internal/ingest/source/mongodb"
	_ "github.com/basalt-db/basalt/internal/ingest/source/mysql"
	_ "github.com/basalt-db/basalt/internal/ingest/source/postgres"
)
