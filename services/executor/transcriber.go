package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/openstation-dev/openstation/internal/chat/voice"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/workspace"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor/internal/speech"
)

const (
	maxTranscriberOutput = 1 << 20
	// blankAudio is what whisper.cpp prints for silence.
	blankAudio = "[BLANK_AUDIO]"
)

// A transcriber turns audio into text, with the program or the server that the manifest names.
type transcriber struct {
	env      *service.Runtime
	programs *programRunner
	timeout  time.Duration
}

// transcribe returns one line of text, or the problem. It logs the cause of a failure for the operator.
// The manifest must have `transcribe`. If ctx has ended, the result means nothing.
func (tr *transcriber) transcribe(
	ctx context.Context, m *manifest.Manifest, content []byte, log *slog.Logger,
) (text string, problem pb.VoiceProblem) {
	audio, known := speech.Identify(content)
	if !known {
		return "", pb.VoiceProblem_VOICE_PROBLEM_UNKNOWN_FORMAT
	}
	if audio.Length > voice.MaxLength {
		return "", pb.VoiceProblem_VOICE_PROBLEM_TOO_LONG
	}
	limited, cancel := context.WithTimeout(ctx, tr.timeout)
	defer cancel()
	var err error
	if len(m.Transcribe.Run) > 0 {
		text, err = tr.runProgram(limited, m, audio, log)
	} else {
		text, err = tr.callServer(limited, m, audio)
	}
	switch {
	case ctx.Err() != nil:
		return "", pb.VoiceProblem_VOICE_PROBLEM_FAILED
	case err != nil && limited.Err() != nil:
		log.Error("could not transcribe a voice note in time", "timeout", tr.timeout)
		return "", pb.VoiceProblem_VOICE_PROBLEM_TIMED_OUT
	case err != nil:
		log.Error("could not transcribe a voice note", "error", err)
		return "", pb.VoiceProblem_VOICE_PROBLEM_FAILED
	}
	if text = oneLine(strings.ReplaceAll(tr.env.Secrets.Hide(text), blankAudio, " ")); text == "" {
		return "", pb.VoiceProblem_VOICE_PROBLEM_NO_SPEECH
	}
	return text, pb.VoiceProblem_VOICE_PROBLEM_UNSPECIFIED
}

// oneLine joins an engine's lines, which are only its segments, and drops control characters.
func oneLine(text string) string {
	separates := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	return strings.Join(strings.FieldsFunc(validText(text), separates), " ")
}

func (tr *transcriber) callServer(ctx context.Context, m *manifest.Manifest, audio speech.Audio) (string, error) {
	key, err := transcribeKey(tr.env.Environ, tr.env.Root, m)
	if err != nil {
		return "", err
	}
	tr.env.Secrets.Add(key)
	return speech.Server{URL: m.Transcribe.URL, Model: m.Transcribe.Model, Key: key}.Transcribe(ctx, audio)
}

// transcribeKey returns "" if the manifest names no key.
func transcribeKey(process workspace.Env, root string, m *manifest.Manifest) (string, error) {
	variables, err := workspace.LoadEnv(process, root, m)
	if err != nil {
		return "", err
	}
	key, err := m.Transcribe.Key.Resolve(variables.Lookup)
	if err != nil {
		return "", fmt.Errorf("transcribe.key: %w", err)
	}
	if key = strings.TrimSpace(key); key == "" && m.Transcribe.Key != "" {
		return "", errors.New("transcribe.key is empty")
	}
	return key, nil
}

// runProgram returns what the program printed. The sender chooses no part of the path that it is given.
func (tr *transcriber) runProgram(
	ctx context.Context, m *manifest.Manifest, audio speech.Audio, log *slog.Logger,
) (string, error) {
	dir, removeDir, err := tr.programs.cache.ScratchDir()
	if err != nil {
		return "", err
	}
	defer removeDir()
	path := filepath.Join(dir, "voice"+audio.Extension)
	if err := os.WriteFile(path, audio.Content, 0o600); err != nil {
		return "", err
	}
	return tr.programs.run(ctx, programRun{
		manifest: m, program: m.TranscribeProgram(), extraArgs: []string{path}, dir: dir,
		maxOutput: maxTranscriberOutput, log: log,
		// A program that reads its input must not wait for it.
		writeInput: func(stdin io.WriteCloser) { _ = stdin.Close() },
	})
}
