package console

import (
	"net/http"
	"time"
)

// A download writes a long response for as long as its viewer keeps their rights and keeps reading.
type download struct {
	console *console
	request *request
	w       http.ResponseWriter
	checked time.Time
	started bool
}

func (c *console) newDownload(w http.ResponseWriter, r *request) *download {
	return &download{console: c, request: r, w: w, checked: time.Now()}
}

func (d *download) Write(data []byte) (int, error) {
	if time.Since(d.checked) > refreshInterval || d.console.env.Manifest.Current() != d.request.manifest {
		r, err := d.console.reauthorize(d.request)
		if err != nil {
			return 0, err
		}
		d.request, d.checked = r, time.Now()
	}
	clearDeadline := setSendDeadline(d.w)
	defer clearDeadline()
	d.started = true
	return d.w.Write(data)
}
