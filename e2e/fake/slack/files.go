package slack

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

// A File is an attachment.
type File struct {
	Name, Title, MediaType string
	Content                []byte
	// Size is the size that events give, if it is not that of Content.
	Size int
	// Mode is "external" for a file that is kept somewhere else.
	Mode string
	// Stub makes events give nothing but the id, as for another organisation's file.
	Stub bool
	// ClipSeconds is the length of an audio clip that was recorded in Slack. It is zero for an upload.
	ClipSeconds int

	id string
}

type fileInfo struct {
	ID        string `json:"id"`
	Access    string `json:"file_access,omitempty"`
	Name      string `json:"name,omitempty"`
	Title     string `json:"title,omitempty"`
	MediaType string `json:"mimetype,omitempty"`
	Size      int    `json:"size,omitempty"`
	Mode      string `json:"mode,omitempty"`
	URL       string `json:"url_private_download,omitempty"`

	IsExternal  bool   `json:"is_external,omitempty"`
	ExternalURL string `json:"external_url,omitempty"`

	Subtype    string `json:"subtype,omitempty"`
	DurationMS int    `json:"duration_ms,omitempty"`
}

func (s *Server) serveDownload(w http.ResponseWriter, r *http.Request) {
	if s.failed(w, Call{Method: "download", Context: r.Context()}) {
		return
	}
	s.mu.Lock()
	f, permitted := s.files[r.PathValue("id")], s.permits("files:read")
	s.mu.Unlock()
	switch {
	case !permitted || r.Header.Get("Authorization") != "Bearer "+BotToken:
		w.WriteHeader(http.StatusForbidden)
	case f == nil:
		w.WriteHeader(http.StatusNotFound)
	default:
		_, _ = w.Write(f.Content)
	}
}

func (s *Server) serveUpload(w http.ResponseWriter, r *http.Request) {
	var content []byte
	part, _, err := r.FormFile("file")
	if err == nil {
		defer part.Close()
		content, err = io.ReadAll(part)
	}
	defer s.mu.Change()()
	f := s.files[r.PathValue("id")]
	if err != nil || f == nil || f.Size != len(content) {
		http.Error(w, "not the file that was announced", http.StatusBadRequest)
		return
	}
	f.Content = content
}

// The methods below need the lock.

func (s *Server) describe(f File, stub bool) fileInfo {
	if stub {
		return fileInfo{ID: f.id, Access: "check_file_info"}
	}
	if f.Mode == "external" {
		return fileInfo{
			ID: f.id, Name: f.Name, Mode: f.Mode, IsExternal: true, ExternalURL: "https://docs.example/" + f.id,
		}
	}
	info := fileInfo{
		ID: f.id, Name: f.Name, MediaType: f.MediaType, Size: cmp.Or(f.Size, len(f.Content)),
		Mode: cmp.Or(f.Mode, "hosted"), URL: s.base + "/files/" + f.id,
	}
	if f.ClipSeconds > 0 {
		info.Subtype, info.DurationMS = "slack_audio", 1000*f.ClipSeconds
	}
	return info
}

func (s *Server) fileInfo(args url.Values) response {
	f := s.files[args.Get("file")]
	if f == nil {
		return refuse("file_not_found")
	}
	return response{File: new(s.describe(*f, false))}
}

func (s *Server) startUpload(args url.Values) response {
	size, err := strconv.Atoi(args.Get("length"))
	if err != nil || size <= 0 {
		return refuse("invalid_arguments")
	}
	f := &File{id: s.newID("F"), Name: args.Get("filename"), Size: size}
	s.files[f.id] = f
	return response{FileID: f.id, UploadURL: s.base + "/upload/" + f.id}
}

func (s *Server) completeUpload(args url.Values) response {
	var listed []fileInfo
	if json.Unmarshal([]byte(args.Get("files")), &listed) != nil {
		return refuse("invalid_arguments")
	}
	m := Message{User: BotUser}
	for _, entry := range listed {
		f := s.files[entry.ID]
		if f == nil || f.Content == nil {
			return refuse("file_not_found")
		}
		f.Title = cmp.Or(entry.Title, f.Name)
		s.forbidPings("a file's title", f.Title)
		m.Files = append(m.Files, *f)
	}
	answer := s.place(m, args.Get("channel_id"), args.Get("thread_ts"))
	answer.Files = listed
	return answer
}
