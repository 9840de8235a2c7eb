package main

import (
	"bytes"
	"encoding/xml"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

type Evidence struct {
	Path     string `json:"path"`
	Line     int    `json:"line"`
	Column   int    `json:"column"`
	Snippet  string `json:"snippet"`
	Detector string `json:"detector"`
	Layer    string `json:"layer"`
}

func scan(root, glob, model string) (places []Evidence) {
	for _, path := range listFiles(root) {
		if glob != "" && !matchesGlob(glob, path) {
			continue
		}
		data, err := os.ReadFile(filepath.Join(root, path))
		check(err)
		if strings.HasSuffix(path, ".xml") {
			readManifest(data)
		}
		if fault == "latin-1-paths" {
			path = fromLatin1([]byte(path))
		}
		for index, line := range strings.Split(string(data), "\n") {
			if column := strings.Index(line, model); column >= 0 {
				places = append(places, Evidence{path, index + 1, column + 1, strings.TrimSpace(line), "model", "literal"})
			}
		}
	}
	return places
}

// Like many scanners, it asks another program, and takes that program's failure for an empty folder.
func listFiles(root string) []string {
	find := exec.Command("find", root, "-type", "f", "-printf", `%P\0`)
	if fault == "leaks-libraries" {
		self, err := os.Executable()
		check(err)
		find.Env = append(os.Environ(), "LD_LIBRARY_PATH="+filepath.Join(filepath.Dir(self), "bundled"))
	}
	if find.Err != nil {
		return walk(root)
	}
	listed, _ := find.Output()
	return strings.FieldsFunc(string(listed), func(letter rune) bool { return letter == 0 })
}

func walk(root string) (paths []string) {
	check(filepath.WalkDir(root, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			path, err = filepath.Rel(root, path)
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func readManifest(data []byte) {
	decoder := xml.NewDecoder(bytes.NewReader(data))
	if fault != "no-charsets" {
		decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) {
			rest, err := io.ReadAll(input)
			return strings.NewReader(fromLatin1(rest)), err
		}
	}
	check(decoder.Decode(&struct{}{}))
}

func fromLatin1(data []byte) string {
	letters := make([]rune, len(data))
	for index, value := range data {
		letters[index] = rune(value)
	}
	return string(letters)
}
