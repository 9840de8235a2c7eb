package main

// #include <fnmatch.h>
import "C"

func matchesGlob(glob, path string) bool {
	return C.fnmatch(C.CString(glob), C.CString(path), 0) == 0
}
