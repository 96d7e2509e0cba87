package main

import (
	"bytes"
	"os"
	"testing"
)

func TestPageIsCurrent(t *testing.T) {
	saved, err := os.ReadFile("../../../docs/functions.md")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(saved, page()) {
		t.Error("docs/functions.md is out of date: run go generate ./internal/function")
	}
}
