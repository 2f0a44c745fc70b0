package console

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/cli/escape"
	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/record/query"
)

// incompleteExport ends a file whose export has failed, because some proxies hide that a connection was aborted.
const incompleteExport = "\nERROR: the export failed here and this file is incomplete\n"

// An auditFormat is a file format for the audit.
type auditFormat struct {
	extension, mediaType string
	// start and end enclose the lines, and separator stands between two of them.
	start, separator, end string
	write                 func(io.Writer, query.AuditLine) error
}

func csvAudit() auditFormat {
	return auditFormat{
		extension: "csv", mediaType: "text/csv; charset=utf-8", write: writeCSVLine,
		// Without the byte order mark, Excel does not read the file as UTF-8.
		start: "\ufefftime,turn,person,sender,job,agent,connector,chat,call,tool,verdict,approvers,reason," +
			"waiting,unfinished,failed,subagent,input_incomplete,input\n",
	}
}

func jsonAudit() auditFormat {
	return auditFormat{
		extension: "json", mediaType: "application/json", write: writeJSONLine,
		start: "[\n", separator: ",\n", end: "\n]\n",
	}
}

// exportAudit streams the tool calls that the request's filters select, oldest first.
func (c *console) exportAudit(newFormat func() auditFormat) func(http.ResponseWriter, *request) error {
	return func(w http.ResponseWriter, r *request) error {
		f, period, err := readTurnFilter(r)
		if err != nil {
			return err
		}
		format := newFormat()
		name := fmt.Sprintf("audit-%s.%s", time.Now().UTC().Format(time.DateOnly), format.extension)
		w.Header().Set("Content-Type", format.mediaType)
		w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
		download := c.newDownload(w, r)
		out := bufio.NewWriterSize(download, 64<<10)
		_, _ = out.WriteString(format.start) // The writer keeps its first error for Flush.

		var separator string
		filter := query.Filter{Period: period, Person: f.Person, Agent: f.Agent, Connector: f.Channel}
		err = query.NewReader(c.stores.Events).Audit(r.Context(), filter, func(line query.AuditLine) error {
			_, _ = out.WriteString(separator)
			separator = format.separator
			return format.write(out, line)
		})
		if err == nil {
			_, _ = out.WriteString(format.end)
			err = out.Flush()
		}
		if err != nil && download.started {
			_, _ = io.WriteString(w, incompleteExport) // The connection is aborted next.
			_ = http.NewResponseController(w).Flush()
		}
		return err
	}
}

func writeJSONLine(w io.Writer, line query.AuditLine) error {
	encoded, err := json.Marshal(line)
	if err == nil {
		_, err = io.WriteString(w, escape.JSON(string(encoded)))
	}
	return err
}

func writeCSVLine(w io.Writer, l query.AuditLine) error {
	approvers := strings.TrimSuffix(strings.Join(append([]string{l.Approver}, l.CoApprovers...), ", "), ", ")
	cells := []string{
		l.Time.UTC().Format(time.RFC3339Nano), string(l.Turn), l.Person, l.Sender, l.Job, l.Agent, l.Connector, l.Chat,
		l.ID, l.Tool, string(l.Verdict), approvers, l.Reason,
		strconv.FormatBool(l.Waiting), strconv.FormatBool(l.Unfinished), strconv.FormatBool(l.Failed),
		strconv.FormatBool(l.Subagent), strconv.FormatBool(l.InputIncomplete), string(l.Input),
	}
	for i, cell := range cells {
		cells[i] = spreadsheetText(cell)
	}
	// A csv.Writer would flush a bufio.Writer that it is given, so it gets only the Write method.
	return csv.NewWriter(struct{ io.Writer }{w}).WriteAll([][]string{cells})
}

// formulaStart matches where a spreadsheet could see a formula begin. In many countries, a spreadsheet starts
// a new cell at each semicolon.
var formulaStart = lazy.Compile(`(^|;)([\pZ"]*[=+\-@＝＋－＠])`)

// spreadsheetText returns one line, with an apostrophe before anything that could be a formula.
func spreadsheetText(cell string) string {
	return formulaStart.ReplaceAllString(escape.Line(cell), "$1'$2")
}
