//go:build !cgo

package main

import "errors"

func matchesGlob(glob, path string) bool {
	check(errors.New("--glob is not in this build"))
	return false
}
