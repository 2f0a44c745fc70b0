package console

import (
	"bytes"
	"embed"
	"net/http"
	"path"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
)

//go:embed static
var staticFiles embed.FS

// baseStylesheet comes first on a page, so that the others can override it.
const baseStylesheet = "console.css"

// assets describes the files in static/. Every page links all the stylesheets.
type assets struct {
	stylesheets []string
	etags       map[string]string // by file name
}

func loadAssets() (assets, error) {
	files, err := staticFiles.ReadDir("static")
	if err != nil {
		return assets{}, err
	}
	a := assets{stylesheets: []string{baseStylesheet}, etags: map[string]string{}}
	for _, file := range files {
		name := file.Name()
		content, err := staticFiles.ReadFile("static/" + name)
		if err != nil {
			return assets{}, err
		}
		a.etags[name] = `"` + id.Hash(string(content)) + `"`
		if path.Ext(name) == ".css" && name != baseStylesheet {
			a.stylesheets = append(a.stylesheets, name)
		}
	}
	return a, nil
}

func (c *console) serveAsset(w http.ResponseWriter, r *request) error {
	name := r.PathValue("name")
	etag, exists := c.assets.etags[name]
	if !exists {
		return errNotFound()
	}
	content, err := staticFiles.ReadFile("static/" + name)
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", etag)
	http.ServeContent(w, r.Request, name, time.Time{}, bytes.NewReader(content))
	return nil
}
