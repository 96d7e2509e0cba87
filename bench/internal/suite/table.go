package suite

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// Table is a collection and the file that holds its documents.
type Table struct {
	Name string
	File string // Absolute path.
	Docs int
}

// TablesFile lists the names and sizes of a folder's tables, each of which is in the file NAME.json.
const TablesFile = "tables.list"

// ReadTables returns the tables in a folder.
func ReadTables(folder string) (tables []Table, err error) {
	list, err := os.ReadFile(filepath.Join(folder, TablesFile))
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(list, &tables)
	for i, t := range tables {
		tables[i].File = filepath.Join(folder, t.Name+".json")
	}
	return tables, err
}

// Docs counts the documents in all the suite's tables.
func (s *Suite) Docs() (n int) {
	for _, t := range s.Tables {
		n += t.Docs
	}
	return n
}
