package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/google/uuid"
)

// session is a conversation and its transcript.
type session struct {
	id   string
	cwd  string
	path string
	// lastLine is the uuid of the transcript's last message, and prompt is the id of the latest turn.
	lastLine, prompt string
	// remembered has a digest of each message and answer that the process has loaded or added.
	remembered []string
}

// A header begins each line of a transcript.
type header struct {
	Type      string `json:"type"`
	SessionID string `json:"sessionId"`
	UUID      string `json:"uuid,omitempty"`
	Parent    string `json:"parentUuid,omitempty"`
}

// entry is a line of a transcript.
type entry struct {
	header
	// PromptID is the same for all the messages that one turn takes.
	PromptID string `json:"promptId,omitempty"`
	// IsMeta is set on a user's message that claude wrote itself.
	IsMeta  bool    `json:"isMeta,omitempty"`
	Message message `json:"message,omitzero"`
	Padding string  `json:"padding,omitempty"`
}

// isFromUser is false for a tool's result, which is also a line of the type "user".
func (e entry) isFromUser() bool { return e.Type == "user" && !e.IsMeta && len(e.Message.Content) > 0 }

// openSession resumes a session or names a new one. Its errors are claude's,
// to the letter, since callers look for them.
func openSession(id, resume string) (*session, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	config := cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(os.Getenv("HOME"), ".claude"))
	projects := filepath.Join(config, "projects")
	if resume != "" {
		path := findTranscript(projects, resume)
		if path == "" {
			return nil, fmt.Errorf("No conversation found with session ID: %s", resume) //nolint:staticcheck // claude's text
		}
		return &session{id: strings.TrimSuffix(filepath.Base(path), ".jsonl"), cwd: cwd, path: path}, nil
	}
	id = cmp.Or(id, uuid.NewString())
	path := filepath.Join(projects, projectName(cwd), id+".jsonl")
	if _, err := os.Stat(path); err == nil {
		return nil, fmt.Errorf("Error: Session ID %s is already in use.", id) //nolint:staticcheck,revive // claude's text
	}
	return &session{id: id, cwd: cwd, path: path}, nil
}

// findTranscript returns the transcript that is not empty and has this path or id.
func findTranscript(projects, resume string) string {
	paths := []string{resume}
	if !strings.HasSuffix(resume, ".jsonl") {
		paths = nil
		folders, _ := os.ReadDir(projects) // no folder, no transcript
		for _, folder := range folders {
			paths = append(paths, filepath.Join(projects, folder.Name(), resume+".jsonl"))
		}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Size() > 0 {
			return path
		}
	}
	return ""
}

func projectName(cwd string) string {
	const longest = 200
	name := regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(cwd, "-")
	if len(name) > longest {
		return fmt.Sprintf("%s-%x", name[:longest], crc32.ChecksumIEEE([]byte(cwd)))
	}
	return name
}

func (s *session) append(e entry) error {
	s.remember(e)
	e.SessionID = s.id
	if e.Type != "padding" {
		e.header = s.link(header{Type: e.Type, UUID: uuid.NewString()})
	}
	err := os.MkdirAll(filepath.Dir(s.path), 0o700)
	if err == nil {
		err = appendLine(s.path, e)
	}
	return unlessDiskIsFull(err)
}

// unlessDiskIsFull drops the error of a full disk, because claude goes on when it cannot write its transcript.
func unlessDiskIsFull(err error) error {
	if errors.Is(err, syscall.ENOSPC) {
		return nil
	}
	return err
}

// link completes the header of the transcript's next message, which names the message before it.
func (s *session) link(h header) header {
	h.SessionID, h.Parent, s.lastLine = s.id, s.lastLine, h.UUID
	return h
}

// messages returns what the user has said in the session, oldest first.
func (s *session) messages() ([]string, error) {
	transcript, err := os.ReadFile(s.path)
	var texts []string
	for line := range bytes.Lines(transcript) {
		var e entry
		if json.Unmarshal(line, &e) == nil && e.isFromUser() {
			texts = append(texts, e.Message.Content.String())
		}
	}
	return texts, err
}

// appendLine makes a single write, so that processes can share a file.
func appendLine[T entry | toolEntry | journalEntry](path string, value T) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(value), file.Close())
}
