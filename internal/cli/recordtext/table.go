package recordtext

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/openstation-dev/openstation/internal/cli/escape"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/record/query"
)

// alignedRows is how many rows are held in order to align their columns.
const alignedRows = 1000

// A Table prints any number of rows, and holds few of them at once.
type Table[Row any] struct {
	out     *tabwriter.Writer
	heading string
	cells   func(Row) []string
	rows    int
}

func newTable[Row any](w io.Writer, heading string, cells func(Row) []string) *Table[Row] {
	return &Table[Row]{out: tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), heading: heading, cells: cells}
}

// Add prints a row. The first row brings the heading.
func (t *Table[Row]) Add(row Row) error {
	if t.rows++; t.rows == 1 {
		fmt.Fprintln(t.out, t.heading)
	}
	cells := t.cells(row)
	for i, cell := range cells {
		cells[i] = escape.Line(cmp.Or(cell, "-"))
	}
	fmt.Fprintln(t.out, strings.Join(cells, "\t"))
	if t.rows%alignedRows == 0 {
		return t.Flush()
	}
	return nil
}

// Flush prints the rows that are held.
func (t *Table[Row]) Flush() error { return t.out.Flush() }

// AuditTable returns a table of tool calls.
func AuditTable(w io.Writer) *Table[query.AuditLine] {
	return newTable(w, "TIME (UTC)\tREF\tPERSON\tAGENT\tVERDICT\tTOOL\tINPUT", func(line query.AuditLine) []string {
		return []string{
			line.Time.Format(time.DateTime), id.Short(line.Turn), Author(line.Person, line.Job, line.Connector, line.Sender),
			line.Agent, Verdict(line.Call), toolName(line.Call), shortInput(line.Call),
		}
	})
}

// ConversationTable returns a table of conversations.
func ConversationTable(w io.Writer) *Table[*query.Conversation] {
	return newTable(w, "ID\tLAST (UTC)\tTURNS\tAGENT\tPEOPLE\tCONNECTOR\tCHAT", func(c *query.Conversation) []string {
		return []string{
			id.Short(c.ID), c.LastAt.Format(time.DateTime), fmt.Sprint(c.Turns), c.Agent,
			cmp.Or(strings.Join(c.People, ", "), c.Job), c.Connector, c.Chat,
		}
	})
}
