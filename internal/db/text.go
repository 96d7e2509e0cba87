package db

import (
	_ "github.com/basalt-db/basalt/internal/store/index/text" // Registers the kind.
	"github.com/basalt-db/basalt/internal/syntax"
)

func init() { syntax.DefineIndex("TEXT") }
