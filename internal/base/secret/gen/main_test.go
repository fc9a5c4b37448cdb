package main

import (
	"os"
	"strings"
	"testing"
)

func TestTableIsInStep(t *testing.T) {
	want, err := table()
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile("../rules.tsv")
	if err != nil {
		t.Fatal(err)
	}
	if strings.ReplaceAll(string(got), "\r\n", "\n") != want {
		t.Error("rules.tsv is out of date: run go generate ./internal/base/secret")
	}
}
