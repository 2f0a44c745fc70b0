package main

import (
	"encoding/json"
	"os"
	"time"
)

type journalEntry struct {
	Event   string `json:"event"`
	NS      int64  `json:"ns"`
	PID     int    `json:"pid"`
	PPID    int    `json:"ppid"`
	Session string `json:"session"`
	Text    string `json:"text"`
	Command string `json:"command,omitempty"`
	// Turn is OpenStation's id for the turn. Only a start has it.
	Turn string `json:"turn,omitempty"`
	// Reminder is the text of the reminder that a call sets.
	Reminder string `json:"reminder,omitempty"`
	Answer   string `json:"answer,omitempty"`
	Given    *given `json:"given,omitempty"`
}

func (p *process) journal(event, text string) error {
	return p.writeJournal(journalEntry{Event: event, Text: text})
}

func (p *process) journalCall(event string, c call) error {
	return p.writeJournal(journalEntry{Event: event, Text: c.ID, Command: c.Input.Command, Reminder: c.Input.Text})
}

func (p *process) writeJournal(e journalEntry) error {
	path := os.Getenv("FAKE_CLAUDE_JOURNAL")
	if path == "" {
		return nil
	}
	e.NS, e.PID, e.PPID, e.Session = time.Now().UnixNano(), os.Getpid(), os.Getppid(), p.session.id
	if e.Event == "start" {
		e.Turn = currentTurn()
	}
	return appendLine(path, e)
}

// currentTurn returns the id in the turn file, or "" if a test has started the process without one.
func currentTurn() string {
	var info struct{ Turn string }
	content, _ := os.ReadFile(os.Getenv("OPENSTATION_TURN_FILE"))
	_ = json.Unmarshal(content, &info)
	return info.Turn
}
