//go:build unix

package signing

import (
	"os"
	"strings"
	"testing"
	"time"
)

const (
	id     = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	person = " Dev <dev@example.com> 1700000000 +0100\n"
	commit = "tree " + id + "\nparent " + id + "\nauthor" + person + "committer" + person
	tag    = "object " + id + "\ntype commit\ntag v1\ntagger" + person
)

func TestOnlyCommitsAndTagsAreAccepted(t *testing.T) {
	for object, accepted := range map[string]bool{
		commit + "\nmessage\n": true, commit + "\n": true, tag + "\nmessage\n": true,
		commit + "encoding ISO-8859-1\nmergetag object " + id + "\n type commit\n \n text\n\n\xe9\n": true,
		strings.ReplaceAll(commit, id, id+id[:24]) + "\n":                                            true,
		strings.ReplaceAll(commit, "Dev", "D\xe9v") + "\n":                                           true,

		"": false, "I owe you\n": false, commit: false, "\n" + commit + "\n": false, "text\n" + commit + "\n": false,
		commit + "\na\x00b": false, commit + "tree " + id + "\n\n": false, commit + " continued\n\n": false, tag + "extra header\n\n": false,
		commit + "\n" + strings.Repeat("x", maxObject): false, strings.Replace(commit, id, id[1:], 1) + "\n": false,
		strings.Replace(commit, "+0100", "+0100 more", 1) + "\n": false, strings.Replace(tag, "commit", "file", 1) + "\n": false,
		"certificate version 0.1\npusher" + person + "\n": false,
	} {
		if err := checkObject([]byte(object)); (err == nil) != accepted {
			t.Errorf("%.300q: %v", object, err)
		}
	}
}

func FuzzCheckObject(f *testing.F) {
	f.Add(commit + "encoding x\n\nmessage")
	f.Add(tag + "\nmessage")
	f.Fuzz(func(t *testing.T, object string) {
		header, _, _ := strings.Cut("\n"+object, "\n\n")
		if checkObject([]byte(object)) == nil && strings.Count(header, "\ntree ")+strings.Count(header, "\nobject ") != 1 {
			t.Errorf("%q was accepted, but does not name one tree or object", object)
		}
	})
}

func TestAProgramThatWaitsIsEnded(t *testing.T) {
	program := t.TempDir() + "/signer"
	if err := os.WriteFile(program, []byte("#!/bin/sh\n/bin/sleep 600\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	_, err := Signer{Program: program, Timeout: 50 * time.Millisecond}.sign(t.Context(), OpenPGP, nil)
	if err == nil || !strings.Contains(err.Error(), "did not answer") {
		t.Errorf("got %v", err)
	}
}
