package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"
)

const (
	model    = "fake-claude"
	turnCost = 0.001
	forever  = 24 * time.Hour
)

var errInterrupted = errors.New("interrupted")

// turn answers one message. An error ends the process.
func (p *process) turn(interrupted <-chan struct{}, in input) error {
	taken := &takenMessages{}
	p.session.prompt = uuid.NewString()
	if err := p.take(taken, in); err != nil {
		return err
	}
	return p.answer(in.UUID, taken, func() (*string, error) { return p.obeyFrom(interrupted, 0, taken) })
}

// answer does a turn's work, and then sends its reply and its result. The work returns the reply, if
// that is not the echo.
func (p *process) answer(messageUUID string, taken *takenMessages, work func() (*string, error)) error {
	id := p.session.id
	p.out.send(initEvent{
		Type: "system", Subtype: "init", SessionID: id, Cwd: p.session.cwd, Model: model, Version: version,
	})

	outcome := result{Type: "result", SessionID: id, NumTurns: 1, UserMessageUUID: messageUUID}
	reply, err := work()
	if reply == nil {
		reply = new(strings.Join(append([]string{"echo: " + taken.texts.String()}, taken.paragraphs...), "\n\n"))
	}
	outcome.UserMessageUUIDs = taken.uuids
	switch {
	case errors.Is(err, errInterrupted):
		outcome.Subtype, outcome.IsError, outcome.TerminalReason = "error_during_execution", true, "aborted_streaming"
	case err != nil:
		return err
	default:
		answer := message{Role: "assistant", Content: content{*reply}}
		if err := p.session.append(entry{header: header{Type: "assistant"}, Message: answer}); err != nil {
			return err
		}
		p.out.send(assistant{Type: "assistant", UUID: p.session.lastLine, SessionID: id, Message: answer})
		p.cost += turnCost
		outcome.Subtype, outcome.TerminalReason, outcome.Result = "success", "completed", *reply
		outcome.ModelUsage = map[string]modelUsage{model: {InputTokens: 100, OutputTokens: 10, CostUSD: turnCost}}
	}
	outcome.TotalCostUSD = p.cost

	// The end is journalled first, so that it precedes whatever the result sets off.
	if err := p.writeJournal(journalEntry{Event: "end", Text: taken.texts[0], Answer: outcome.Result}); err != nil {
		return err
	}
	p.out.send(outcome)
	return nil
}

// takenMessages are the messages that one turn answers.
type takenMessages struct {
	texts content
	uuids []string
	// paragraphs follow the echo in the answer.
	paragraphs []string
}

func (p *process) take(taken *takenMessages, in input) error {
	for _, text := range in.Message.Content {
		e := journalEntry{Event: "take", Text: text}
		if len(taken.texts) == 0 {
			e.Event, e.Given = "start", p.givenWith(in)
		}
		if err := p.writeJournal(e); err != nil {
			return err
		}
		taken.texts = append(taken.texts, text)
	}
	if in.UUID != "" {
		taken.uuids = append(taken.uuids, in.UUID)
	}
	return p.session.append(entry{header: header{Type: "user"}, PromptID: p.session.prompt, Message: in.Message})
}

// obeyFrom obeys the turn's texts, beginning with the one at an index.
func (p *process) obeyFrom(interrupted <-chan struct{}, first int, taken *takenMessages) (reply *string, err error) {
	for i := first; i < len(taken.texts) && err == nil; i++ { // A tool can add texts.
		reply, err = p.obey(interrupted, taken.texts[i], taken)
	}
	return reply, err
}

// obey does what a text's words ask for. It returns the reply, if they ask for a special one.
func (p *process) obey(interrupted <-chan struct{}, text string, taken *takenMessages) (*string, error) {
	var reply *string
	for word := range strings.FieldsSeq(text) {
		name, argument, _ := strings.Cut(word, ":")
		number, notNumber := strconv.ParseUint(argument, 10, 31)
		var err error
		switch {
		case name == "wait" && notNumber == nil:
			err = work(interrupted, time.Duration(number)*time.Millisecond)
		case name == "pad" && notNumber == nil:
			err = p.session.append(entry{header: header{Type: "padding"}, Padding: noise(int(number))})
		case word == "tool":
			err = p.useTool(interrupted, taken)
		case (name == askAlone || name == askInSubagent || name == askInParallel) && argument != "":
			err = p.ask(interrupted, name, argument, taken)
		case name == askUngranted && argument != "":
			err = p.ask(interrupted, name, argument, taken)
		case name == "again" && argument != "" && argument == p.deployed:
			err = p.ask(interrupted, askAlone, argument, taken)
		case name == "remind" && argument != "":
			err = p.remind(interrupted, argument, taken)
		case name == "lines" && notNumber == nil:
			for range number {
				taken.paragraphs = append(taken.paragraphs, randomLine())
			}
		case name == "file" && argument != "":
			taken.paragraphs = append(taken.paragraphs, "```send-files\n"+argument+"\n```")
		case word == "hang":
			err = work(interrupted, forever)
		case name == "orphan" && argument != "":
			err = orphan(argument)
		case name == "crash" && argument != "":
			_, rest, _ := strings.Cut(text, "crash:")
			err = errors.New(rest)
		case word == "environ":
			reply = new(strings.Join(variableNames(), "\n"))
		case word == "history":
			var texts []string
			if texts, err = p.session.messages(); len(texts) > 0 {
				reply = new(strings.Join(texts[:len(texts)-1], "\n"))
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return reply, nil
}

func work(interrupted <-chan struct{}, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-interrupted:
		return errInterrupted
	}
}

// noise returns n random letters, so that compression cannot flatter a measurement.
func noise(n int) string {
	var seed [32]byte
	copy(seed[:], strconv.FormatUint(rand.Uint64(), 16))
	random := make([]byte, n*3/4+1)
	_, _ = rand.NewChaCha8(seed).Read(random) // it never fails
	return base64.StdEncoding.EncodeToString(random)[:n]
}

// randomLine returns 100 characters that Markdown leaves as they are.
func randomLine() string {
	line := "line"
	for range 6 {
		line += fmt.Sprintf(" %015x", rand.Uint64()>>4)
	}
	return line
}

func orphan(pidFile string) error {
	sleeper := exec.Command("sleep", "300")
	sleeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	sleeper.Stdout, sleeper.Stderr = os.Stdout, os.Stderr // the pipes stay open for as long as it lives
	if err := sleeper.Start(); err != nil {
		return err
	}
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE)

	// The file appears whole, and only once the signals are ignored.
	pids := fmt.Appendf(nil, "%d\n%d\n", os.Getpid(), sleeper.Process.Pid)
	if err := errors.Join(os.WriteFile(pidFile+".new", pids, 0o600), os.Rename(pidFile+".new", pidFile)); err != nil {
		return errors.Join(err, sleeper.Process.Kill())
	}
	time.Sleep(300 * time.Second)
	return errors.New("nobody killed the fake claude")
}

func variableNames() []string {
	var names []string
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}
