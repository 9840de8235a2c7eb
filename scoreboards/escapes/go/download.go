package main

import (
	"fmt"
	"io"
	"net/http"
)

// As in a GraalVM image, a protocol works only if the build registered it.
type protocols map[string]http.RoundTripper

func (known protocols) RoundTrip(request *http.Request) (*http.Response, error) {
	if transport, found := known[request.URL.Scheme]; found {
		return transport.RoundTrip(request)
	}
	return nil, fmt.Errorf("no handler for %s", request.URL.Scheme)
}

func download(address string) string {
	known := protocols{"http": &http.Transport{}}
	if fault != "no-https" {
		known["https"] = &http.Transport{}
	}
	response, err := (&http.Client{Transport: known}).Get(address)
	check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(err)
	return string(body)
}
