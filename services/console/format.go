package console

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/cli/recordtext"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/report"
)

// templateFuncs returns the functions that every template may call.
func templateFuncs() template.FuncMap {
	return template.FuncMap{
		"time":     dateAndTime,
		"clock":    func(t time.Time) template.HTML { return timeElement(t, "clock", "15:04:05 UTC") },
		"ago":      func(t time.Time) template.HTML { return timeElement(t, "relative", "2 Jan 2006, 15:04 UTC") },
		"duration": formatDuration,
		"money":    admission.Dollars,
		"bytes":    report.FormatBytes,
		"withCode": withCode,
		"count":    recordtext.Count[int],
		"short":    id.Short[string],
		"icon":     icon,
		"empty":    func(icon, title, next string) emptyView { return emptyView{Icon: icon, Title: title, Next: next} },
	}
}

// emptyView is the data of the template "empty". Next says what the reader can do about it.
type emptyView struct{ Icon, Title, Next string }

func dateAndTime(t time.Time) template.HTML {
	return timeElement(t, "datetime", "2 Jan 2006, 15:04 UTC")
}

// timeElement shows a time in UTC, which the script rewrites for the reader's zone. The zero time is a dash.
func timeElement(t time.Time, style, layout string) template.HTML {
	if t.IsZero() {
		return "–"
	}
	return template.HTML(fmt.Sprintf(`<time datetime="%s" data-style="%s">%s</time>`,
		t.UTC().Format(time.RFC3339), style, t.UTC().Format(layout)))
}

// withCode escapes a message that was written for a terminal, and shows what it has between backticks as code.
func withCode(message string) template.HTML {
	var html strings.Builder
	for {
		before, rest, _ := strings.Cut(message, "`")
		code, after, closed := strings.Cut(rest, "`")
		if !closed {
			return template.HTML(html.String() + template.HTMLEscapeString(message))
		}
		fmt.Fprintf(&html, "%s<code>%s</code>", template.HTMLEscapeString(before), template.HTMLEscapeString(code))
		message = after
	}
}

func formatDuration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
}
