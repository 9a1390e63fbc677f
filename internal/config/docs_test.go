package config

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func readFromRoot(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestManualHasTheFlagTable(t *testing.T) {
	var want strings.Builder
	want.WriteString("| Flag | Default | Meaning |\n|---|---|---|\n")
	for _, s := range withFiles(new(Config).settings()) {
		fallback := "none"
		if s.fallback != "" {
			fallback = "`" + s.fallback + "`"
		}
		fmt.Fprintf(&want, "| `--%s` | %s | %s |\n", s.name, fallback, s.help)
	}
	if !strings.Contains(readFromRoot(t, "docs/configuration.md"), want.String()+"\n") {
		t.Errorf("docs/configuration.md must have this table:\n\n%s", &want)
	}
}

func TestUsageHasEveryFlagAndCommand(t *testing.T) {
	var usage strings.Builder
	Usage(&usage)
	wanted := []string{"catproxy check --upstream DSN", "catproxy explain [SQL|-]", "Examples:", "(default 256MiB)"}
	for _, s := range withFiles(new(Config).settings()) {
		wanted = append(wanted, "\n  --"+s.name)
	}
	for _, want := range wanted {
		if !strings.Contains(usage.String(), want) {
			t.Errorf("--help lacks %q", want)
		}
	}
}

// A variable that catproxy does not know is silently ignored, so a slip in these files would go unseen.
func TestShippedSettingsAreValid(t *testing.T) {
	assignment := regexp.MustCompile(`(CATPROXY_\w+)(?:=|: |\n +value: )(.*?)(?: \\)?\n`)
	withDefault := regexp.MustCompile(`\$\{\w+:-(.*?)}`)
	for _, name := range []string{
		"Dockerfile",
		"docker-compose.yml",
		"deploy/catproxy.service",
		"deploy/kubernetes-sidecar.yaml",
	} {
		t.Run(name, func(t *testing.T) {
			unread := env{}
			for _, m := range assignment.FindAllStringSubmatch(readFromRoot(t, name), -1) {
				unread[m[1]] = withDefault.ReplaceAllString(m[2], "$1")
				if strings.HasSuffix(m[1], "_FILE") {
					unread[m[1]] = writeFile(t, "db")
				}
			}
			if len(unread) == 0 {
				t.Fatal("found no settings")
			}
			if unread["CATPROXY_UPSTREAM"]+unread["CATPROXY_UPSTREAM_FILE"] == "" {
				unread["CATPROXY_UPSTREAM"] = "db"
			}
			_, err := Parse(nil, func(name string) string {
				defer delete(unread, name)
				return unread[name]
			})
			if err != nil || len(unread) > 0 {
				t.Errorf("error %v, unknown variables %v", err, unread)
			}
		})
	}
}
