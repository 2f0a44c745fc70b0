package transcript

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Claude reports no error when it cannot write its transcript, for example on a full disk. It leaves
// out lines or parts of lines, and goes on. This file finds such faults before they are stored.

// links are the fields by which claude chains the lines of a conversation. To resume, it follows
// them back from the last line, so one missing line can hide all the history before it.
type links struct {
	ID     string `json:"uuid"`
	Parent string `json:"parentUuid"`
}

// validLines returns the lines up to the first that is not JSON or whose parent is missing, and an
// error that describes that line. Earlier is the part of the file before the lines. The ids of the
// lines are added to known.
func validLines(lines []byte, earlier *io.SectionReader, known map[string]bool) (_ []byte, fault error) {
	type child struct {
		start  int
		parent string
	}
	var children []child
	length := 0
	for line := range bytes.Lines(lines) {
		var l links
		if _, torn := errors.AsType[*json.SyntaxError](json.Unmarshal(line, &l)); torn {
			fault = fmt.Errorf("the line at byte %d of claude's transcript is torn", earlier.Size()+int64(length))
			break
		}
		known[l.ID] = true
		children = append(children, child{length, l.Parent})
		length += len(line)
	}
	for _, c := range children {
		if c.parent != "" && !known[c.parent] && !hasLine(earlier, c.parent) {
			at := earlier.Size() + int64(c.start)
			return lines[:c.start], fmt.Errorf("a line is missing before byte %d of claude's transcript", at)
		}
	}
	return lines[:length], fault
}

// hasLine reports whether a transcript has the line with an id. It searches from the end, where a
// new line's parent nearly always is.
func hasLine(transcript *io.SectionReader, id string) bool {
	const blockSize = 8 << 10
	field := []byte(`"uuid":"` + id + `"`)
	block := make([]byte, blockSize+len(field)) // Blocks overlap, so that none splits the field.
	for end := transcript.Size(); end > 0; end -= blockSize {
		n, _ := transcript.ReadAt(block, max(0, end-blockSize)) // A read that fails finds nothing.
		if bytes.Contains(block[:n], field) {
			return true
		}
	}
	return false
}
