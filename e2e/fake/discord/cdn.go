package discord

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"image"
	_ "image/jpeg" // An image's attachment has its width and height.
	_ "image/png"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
)

type attachment struct {
	ID        ID      `json:"id"`
	Filename  string  `json:"filename"`
	MediaType string  `json:"content_type,omitempty"`
	Size      int     `json:"size"`
	URL       string  `json:"url"`
	ProxyURL  string  `json:"proxy_url"`
	Width     int     `json:"width,omitempty"`
	Height    int     `json:"height,omitempty"`
	Seconds   float64 `json:"duration_secs,omitempty"`
	Waveform  []byte  `json:"waveform,omitempty"`
}

// ExpireURLs makes the CDN refuse every attachment URL given out so far, although the time in its `ex` parameter
// has not come. Fetching the message again gives a URL that works.
func (s *Server) ExpireURLs() {
	defer s.mu.Change()()
	s.urlsExpire = s.urlsExpire.Add(time.Second)
}

func (s *Server) attachmentJSON(channelID ID, f File) attachment {
	location := fmt.Sprintf("%s/attachments/%s/%s/%s?%s&", s.cdn, channelID, f.ID, url.PathEscape(f.Name),
		s.signature(f.ID).Encode())
	a := attachment{
		ID: f.ID, Filename: f.Name, MediaType: f.MediaType, Size: len(f.Content), URL: location, ProxyURL: location,
		Seconds: f.Seconds,
	}
	if strings.HasPrefix(a.MediaType, "text/") && !strings.Contains(a.MediaType, ";") {
		a.MediaType += "; charset=utf-8"
	}
	if size, _, err := image.DecodeConfig(bytes.NewReader(f.Content)); err == nil {
		a.Width, a.Height = size.Width, size.Height
	}
	if f.Seconds > 0 {
		a.Waveform = []byte{0, 90, 200, 120, 10}
	}
	return a
}

func (s *Server) signature(file ID) url.Values {
	expires := s.urlsExpire.Unix()
	return url.Values{
		"ex": {fmt.Sprintf("%x", expires)},
		"is": {fmt.Sprintf("%x", expires-24*60*60)},
		"hm": {fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, file, expires)))},
	}
}

func (s *Server) serveCDN(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "" || strings.Contains(r.URL.String(), Token) {
		s.t.Errorf("discord: a token was sent to the CDN for %s", r.URL.Path)
	}
	directory := path.Dir(r.URL.Path)
	channelID, fileID := parseID(path.Base(path.Dir(directory))), parseID(path.Base(directory))
	s.serveCall(w, r, Call{Route: Download, Channel: channelID}, func() *response {
		if c := s.channels[channelID]; c != nil && r.URL.Query().Encode() == s.signature(fileID).Encode() {
			for _, m := range c.messages {
				files := m.Files
				if m.Forward != nil {
					files = slices.Concat(files, m.Forward.Files)
				}
				if i := slices.IndexFunc(files, func(f File) bool { return f.ID == fileID }); i >= 0 {
					return &response{http.StatusOK, files[i].Content, http.DetectContentType(files[i].Content)}
				}
			}
		}
		return &response{http.StatusNotFound, []byte("This content is no longer available."), "text/plain"}
	})
}
