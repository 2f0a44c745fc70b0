package discord

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxFileBytes = 10 << 20

// An optional tells a field that is absent, which an edit leaves alone, from one that is null or empty.
type optional[T any] struct {
	set   bool
	value T
}

func (o *optional[T]) UnmarshalJSON(data []byte) error {
	o.set = true
	return json.Unmarshal(data, &o.value)
}

// A draft is the body of a request that creates or edits a message.
type draft struct {
	Content      optional[string]            `json:"content"`
	Flags        optional[int]               `json:"flags"`
	Embeds       optional[[]Embed]           `json:"embeds"`
	Components   optional[[]component]       `json:"components"`
	Attachments  optional[[]draftAttachment] `json:"attachments"`
	Allowed      *allowedMentions            `json:"allowed_mentions"`
	Reference    *reference                  `json:"message_reference"`
	Nonce        json.RawMessage             `json:"nonce"`
	EnforceNonce bool                        `json:"enforce_nonce"`
}

// A draftAttachment has the id of a file to keep, or the index of an upload.
type draftAttachment struct {
	ID       ID      `json:"id"`
	Filename string  `json:"filename"`
	Seconds  float64 `json:"duration_secs"`
}

type upload struct {
	field string
	File
}

// readBody fills in the request's JSON and files. It returns a response only if Discord would refuse the body.
func (r *request) readBody(body []byte) *response {
	mediaType, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch {
	case len(body) > maxRequestBytes:
		return tooLarge()
	case len(body) == 0:
		return nil
	case mediaType == "application/json":
		r.Call.Body = body
	case mediaType != "multipart/form-data" || r.readParts(body, params["boundary"]) != nil:
		return invalid("", "CONTENT_TYPE_INVALID", `Expected "Content-Type" to be JSON or a valid form.`)
	}
	var text struct{ Content string }
	_ = json.Unmarshal(r.Call.Body, &text) // The route's handler reports bad JSON.
	r.Content = text.Content
	return nil
}

func (r *request) readParts(body []byte, boundary string) error {
	r.Call.Body = json.RawMessage("{}")
	parts := multipart.NewReader(bytes.NewReader(body), boundary)
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return err
		}
		if part.FormName() == "payload_json" {
			r.Call.Body = content
		} else if part.FileName() != "" {
			file := File{Name: part.FileName(), MediaType: part.Header.Get("Content-Type"), Content: content}
			r.files = append(r.files, upload{part.FormName(), file})
		}
	}
}

func tooLarge() *response {
	return refuse(http.StatusRequestEntityTooLarge, 40005, "Request entity too large")
}

func (d *draft) nonce() string {
	var text string
	if json.Unmarshal(d.Nonce, &text) != nil {
		return string(d.Nonce) // A nonce may be a number.
	}
	return text
}

func (d *draft) check(uploads []upload) *response {
	if utf8.RuneCountInString(d.nonce()) > 25 {
		return invalid("nonce", "NONCE_TYPE_TOO_LONG", "Must be 25 or fewer characters long.")
	}
	if slices.ContainsFunc(uploads, func(u upload) bool { return len(u.Content) > maxFileBytes }) {
		return tooLarge()
	}
	return cmp.Or(checkLength("content", d.Content.value, 0, 2000), d.Allowed.check(),
		checkRows(d.Components.value), checkEmbeds(d.Embeds.value))
}

func checkEmbeds(embeds []Embed) *response {
	refused, all := checkCount("embeds", len(embeds), 0, 10), ""
	for i, e := range embeds {
		path := fmt.Sprint("embeds.", i)
		all += e.Title + e.Description
		refused = cmp.Or(refused, checkLength(path+".title", e.Title, 0, 256),
			checkLength(path+".description", e.Description, 0, 4096), checkCount(path+".fields", len(e.Fields), 0, 25))
		for j, f := range e.Fields {
			all += f.Name + f.Value
			refused = cmp.Or(refused, checkLength(fmt.Sprint(path, ".fields.", j, ".name"), f.Name, 0, 256),
				checkLength(fmt.Sprint(path, ".fields.", j, ".value"), f.Value, 0, 1024))
		}
	}
	return cmp.Or(refused, checkLength("embeds", all, 0, 6000))
}

// apply returns a copy of m with the draft's changes, or the response that refuses them. Discord ignores any
// flag that is not in settableFlags.
func (d *draft) apply(m Message, uploads []upload, settableFlags int) (Message, *response) {
	if refused := d.check(uploads); refused != nil {
		return m, refused
	}
	if d.Content.set {
		m.Content = strings.TrimSpace(d.Content.value)
	}
	if d.Flags.set {
		m.Flags = m.Flags&^settableFlags | d.Flags.value&settableFlags
	}
	if d.Embeds.set {
		m.Embeds = d.Embeds.value
	}
	if d.Components.set {
		m.rows, m.Buttons = numberRows(d.Components.value)
	}
	m.Files = slices.DeleteFunc(slices.Clone(m.Files), func(f File) bool {
		return d.Attachments.set &&
			!slices.ContainsFunc(d.Attachments.value, func(a draftAttachment) bool { return a.ID == f.ID })
	})
	for _, u := range uploads {
		for _, a := range d.Attachments.value {
			if u.field == "files["+a.ID.String()+"]" {
				u.Name, u.Seconds = cmp.Or(a.Filename, u.Name), a.Seconds
			}
		}
		m.Files = append(m.Files, u.File)
	}
	if m.Content == "" && len(m.Files)+len(m.Embeds)+len(m.rows) == 0 && m.Forward == nil {
		return m, refuse(http.StatusBadRequest, 50006, "Cannot send an empty message")
	}
	return m, checkCount("attachments", len(m.Files), 0, 10)
}
