package main

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
)

// A deferredTurn is a turn that a transcript leaves at a deferred call.
type deferredTurn struct {
	call call
	// texts are the messages that the turn had taken.
	texts content
}

// load reads the transcript of a resumed session. It returns the turn of the last hook_deferred_tool line,
// or nil if there is no such line or a later one has that call's result.
func (s *session) load() (deferred *deferredTurn, _ error) {
	transcript, err := os.ReadFile(s.path)
	var texts content
	for line := range bytes.Lines(transcript) {
		var e struct {
			entry
			Attachment struct {
				Type string `json:"type"`
				call
			} `json:"attachment"`
		}
		if !bytes.Contains(line, []byte(`"uuid"`)) || json.Unmarshal(line, &e) != nil {
			continue
		}
		s.lastLine = e.UUID
		s.remember(e.entry)
		switch {
		case e.Attachment.Type == "hook_deferred_tool":
			deferred = &deferredTurn{e.Attachment.call, slices.Clone(texts)}
			deferred.call.deferred = true
		case deferred != nil && bytes.Contains(line, []byte(`"tool_use_id":"`+deferred.call.ID+`"`)):
			deferred = nil
		case e.isFromUser() && e.PromptID != s.prompt:
			s.prompt, texts = e.PromptID, e.Message.Content
		case e.isFromUser():
			texts = append(texts, e.Message.Content...)
		}
	}
	return deferred, err
}

// resume makes a deferred call with no message from the user, and then finishes its turn.
func (p *process) resume(interrupted <-chan struct{}, turn *deferredTurn) error {
	taken := &takenMessages{texts: turn.texts}
	if len(taken.texts) == 0 {
		taken.texts = content{continuePrompt}
	}
	began := journalEntry{Event: "resume", Text: taken.texts[0], Command: turn.call.Input.Command}
	if err := p.writeJournal(began); err != nil {
		return err
	}
	return p.answer("", taken, func() (*string, error) {
		if err := p.makeCall(interrupted, turn.call, nil); err != nil {
			return nil, err
		}
		prompt := message{Role: "user", Content: content{continuePrompt}}
		if err := p.session.append(entry{header: header{Type: "user"}, IsMeta: true, Message: prompt}); err != nil {
			return nil, err
		}
		for i, text := range taken.texts {
			if rest, found := wordsAfter(text, turn.call); found {
				if _, err := p.obey(interrupted, rest, taken); err != nil {
					return nil, err
				}
				return p.obeyFrom(interrupted, i+1, taken)
			}
		}
		return nil, nil
	})
}

// continuePrompt is what claude tells the model after a deferred call.
const continuePrompt = "Continue from where you left off."

// wordsAfter returns the part of a text that follows the word which made the call.
func wordsAfter(text string, c call) (rest string, found bool) {
	words := strings.Fields(text)
	at := slices.Index(words, askAlone+":"+strings.TrimPrefix(c.Input.Command, "deploy "))
	return strings.Join(words[at+1:], " "), at >= 0
}
