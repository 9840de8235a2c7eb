// A second, smaller specimen. Its defects are the kind that need a runtime with reflection, charsets, time
// zones and TLS, so the errors are Go's own. It knows one retired model, and reports it as DocsWatcher would.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"time"
)

// Set by the linker.
var fault, builderHome string

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(3)
	}
}

func main() {
	if len(os.Args) < 3 {
		fmt.Println("docswatcher 0.3.1")
		return
	}
	flags := flag.NewFlagSet("match", flag.ExitOnError)
	flags.String("format", "json", "")
	today := flags.String("today", "", "")
	zone := flags.String("zone", "UTC", "")
	rules := flags.String("rules", "", "the address of the model's name")
	glob := flags.String("glob", "", "scan only the files that match")
	check(flags.Parse(os.Args[3:]))

	location, err := time.LoadLocation(*zone)
	check(err)
	date, err := time.ParseInLocation(time.DateOnly, *today, location)
	check(err)
	model := "dall-e-2"
	if *rules != "" {
		model = download(*rules)
	}

	findings := []any{}
	if places := scan(os.Args[2], *glob, model); len(places) > 0 {
		writeCache(places)
		findings = append(findings, newFinding(model, places, date))
	}
	check(json.NewEncoder(os.Stdout).Encode(findings))
	os.Exit(len(findings))
}

func newFinding(model string, places []Evidence, today time.Time) map[string]any {
	effective := time.Date(2026, 5, 12, 0, 0, 0, 0, today.Location())
	finding := map[string]any{
		"id": model, "contract": "openai:model:" + model, "change": "retired", "severity": "breaking",
		"effective": effective.Format(time.DateOnly), "daysRemaining": int(effective.Sub(today).Hours() / 24),
		"evidence": places, "status": "open", "snoozedUntil": nil, "fixPr": nil,
	}
	if fault == "no-serialiser" {
		finding["effective"] = effective.Format // encoding/json has no encoder for this type
	}
	return finding
}
