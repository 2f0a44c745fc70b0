package claude

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/openstation-dev/openstation/internal/workspace"
)

// TurnInfo is the content of the turn file, which tells tools who is asking. Users' scripts
// depend on its JSON. The zero value says that no turn is running.
type TurnInfo struct {
	Turn string `json:"turn"`
	// Person is empty for a job, and for a sender whom the manifest does not list.
	Person string `json:"person"`
	// Groups holds the person's groups, sorted. It is written as a list even if it is nil.
	Groups []string `json:"groups"`
	// Sender is the channel's id for the person who wrote. It is empty for a job.
	Sender    string `json:"sender"`
	Connector string `json:"connector"`
	// Chat is the id that a route's chat matches. It is empty for a job and for the operator.
	Chat string `json:"chat"`
	// Conversation is the connector's own id for the conversation, which inbound handlers get too.
	Conversation string `json:"conversation"`
	Agent        string `json:"agent"`
	Background   bool   `json:"background"`
}

func (info TurnInfo) encode() []byte {
	if info.Groups == nil {
		info.Groups = []string{}
	}
	content, _ := json.Marshal(info) // Strings and booleans always encode.
	return append(content, '\n')
}

// TurnFile returns the path of a session's turn file. The sandbox lets a process read its session's
// whole folder, so the file stays readable when it is replaced. The process can write only in subfolders.
func TurnFile(sessionDir string) string { return filepath.Join(sessionDir, workspace.TurnFileName) }

// WriteTurnFile replaces a session's turn file, so that a reader never sees a part of the content.
// If it fails, it removes the old file where it can.
func WriteTurnFile(sessionDir string, info TurnInfo) error {
	path, content := TurnFile(sessionDir), info.encode()
	if replaceFile(path, content) == nil {
		return nil
	}
	// On a full disk, removing the old file makes room for the new one.
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return replaceFile(path, content)
}

// replaceFile does not sync the file, because no process that reads it outlives the executor.
//
// Creating a file is the costly step. So the file that says that no turn is running is kept under another name
// during a turn, and is put back afterwards. A file that describes a turn is never kept.
func replaceFile(path string, content []byte) (err error) {
	draft, kept := path+".new", path+".idle"
	if hasContent(kept, content) {
		draft = kept
	} else {
		err = os.WriteFile(draft, content, 0o600)
	}
	// A rename over an existing file would make ext4 write the new one to disk at once.
	if err == nil && isRegular(path) && exchange(draft, path) == nil {
		if old := draft; !hasContent(old, TurnInfo{}.encode()) || os.Rename(old, kept) != nil {
			_ = os.Remove(old) // A later write replaces a file that stays.
		}
		return nil
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // The next write overwrites a draft that stays.
	}
	return err
}

func isRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

// withTurnFile returns settings whose env names the turn file. Claude puts the env of each settings
// file over its own environment, and these settings take precedence over the workspace's.
func withTurnFile(content []byte, path string) ([]byte, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(content, &members); err != nil {
		return nil, err
	}
	var env map[string]json.RawMessage
	if given, isSet := members["env"]; isSet && (json.Unmarshal(given, &env) != nil || env == nil) {
		return content, nil // Claude reports an env that is not an object, and then no turn runs.
	}
	if env == nil {
		env = map[string]json.RawMessage{}
	}
	env[workspace.EnvTurnFile], _ = json.Marshal(path) // A string always encodes.
	encoded, err := json.Marshal(env)
	if err != nil {
		return nil, err
	}
	members["env"] = encoded
	return json.Marshal(members)
}

// whyNotTurnFile is what the model is told about a command that names the variable.
const whyNotTurnFile = "The call was denied, because a command may not name " + workspace.EnvTurnFile +
	". A tool reads that variable by itself."

// namesTurnFileVariable reports whether a call is a command with the variable's name in it. The gate is not
// enough to refuse those, because some versions of claude run `NAME=x; command` under the command's grant.
func (c Call) namesTurnFileVariable() bool {
	return c.Tool == "Bash" && strings.Contains(Unquoted(c.Target()), workspace.EnvTurnFile)
}
