package segment

import (
	"strings"
	"testing"
)

// Version 1 had another layout, which must not be taken for damage.
func TestEarlierFormatIsNamed(t *testing.T) {
	_, data := sealed(t, Input{Table: freshTable(sampleDocuments(t, 1))})
	data[len(data)-len(magic)-4] = 1
	if _, err := Open("old", memoryFile(data)); err == nil || !strings.Contains(err.Error(), "format version 1") {
		t.Errorf("version 1 gave %v", err)
	}
}
