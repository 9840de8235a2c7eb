package main

import (
	"encoding/gob"
	"os"
	"path/filepath"
)

// One place is stored as itself and several as an array, so only a finding in two places needs that type.
type entry struct{ Places any }

func writeCache(places []Evidence) {
	gob.Register(Evidence{})
	if fault != "unregistered-array" {
		gob.Register([]Evidence{})
	}
	stored := entry{places}
	if len(places) == 1 {
		stored = entry{places[0]}
	}
	folder := os.TempDir()
	if fault == "builders-home" {
		folder = filepath.Join(builderHome, ".cache")
		check(os.MkdirAll(folder, 0o700))
	}
	file, err := os.CreateTemp(folder, "scan")
	check(err)
	defer os.Remove(file.Name())
	check(gob.NewEncoder(file).Encode(stored))
}
