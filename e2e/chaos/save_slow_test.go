//go:build slow

package chaos

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const historyFile = "history.json"

// save writes all that is known of the deployment's run to a folder. The history is incomplete if the run ended early.
func (s *runner) save(dir string, h history) {
	write := func(name string, content []byte) { writeFile(s.t, filepath.Join(dir, s.name, name), content) }
	for _, m := range s.Members {
		for _, p := range m.Processes {
			write(fmt.Sprintf("logs/%s-%d.log", m.Kind, p.Pid), []byte(p.Log()))
		}
	}
	var faults, record []byte
	for _, f := range h.Faults {
		faults = fmt.Appendf(faults, "%s to %s, ready at %s: %s (pid %d, took effect: %t)\n",
			clock(f.Start), clock(f.End), clock(f.Ready), f, f.PID, f.TookEffect)
	}
	for _, event := range s.events {
		line, err := protojson.Marshal(event)
		servicetest.Must(s.t, err)
		record = append(append(record, line...), '\n')
	}
	content, err := json.Marshal(h)
	servicetest.Must(s.t, err)
	// With a line for each message, run and call, grep finds all that is known of one.
	for _, start := range []string{`{"Text":"`, `{"Call":"`, `{"Command":"`, `{"Kind":"`} {
		content = bytes.ReplaceAll(content, []byte("},"+start), []byte("},\n"+start))
	}
	write(historyFile, bytes.ReplaceAll(content, []byte(`},"`), []byte("},\n\"")))
	write("faults.txt", faults)
	write("record.jsonl", record)
}

func writeFile(t *testing.T, path string, content []byte) {
	servicetest.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	servicetest.Must(t, os.WriteFile(path, content, 0o644))
}

// loadHistories reads the histories that a run has saved in a folder.
func loadHistories(t *testing.T, dir string) (histories []history) {
	for _, d := range short.deployments() {
		content, err := os.ReadFile(filepath.Join(dir, d.name, historyFile))
		servicetest.Must(t, err)
		var h history
		servicetest.Must(t, json.Unmarshal(content, &h))
		histories = append(histories, h)
	}
	return histories
}
