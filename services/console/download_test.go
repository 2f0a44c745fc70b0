package console

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

func (f *fixture) removeBob() {
	f.writeManifest(strings.Replace(teamManifest, "  bob: {telegram: 1002}\n", "", 1))
}

func TestARemovedPersonsDownloadEnds(t *testing.T) {
	t.Parallel()
	f := startConsole(t, teamManifest)
	const size = 24 << 20 // This is more than a connection's buffers hold.
	_, entry := storeBobsChat(f, bytes.NewReader(make([]byte, size)))
	bob := f.signIn("bob")
	res, err := bob.client.Do(bob.request(http.MethodGet, entry+"/files/0", nil))
	servicetest.Must(t, err)
	defer res.Body.Close()
	testkit.Equal(t, res.StatusCode, http.StatusOK)

	f.removeBob()
	if received, err := io.Copy(io.Discard, res.Body); err == nil || received == size {
		t.Errorf("the download went on for %d bytes, and ended with the error %v", received, err)
	}
}

func TestARemovedPersonsUploadStoresNothing(t *testing.T) {
	t.Parallel()
	f := startConsole(t, teamManifest)
	bob := f.signIn("bob")
	stores, err := store.OpenConnectorStores(t.Context(), f.bridge.Bus, manifest.ConnectorConsole, nil)
	servicetest.Must(t, err)
	storedFiles := func() int {
		objects, err := stores.Files.Objects(t.Context())
		servicetest.Must(t, err)
		return len(objects)
	}

	body, upload := io.Pipe()
	defer upload.Close()
	form := multipart.NewWriter(upload)
	req := bob.request(http.MethodPost, "/chat", body)
	req.Header.Set("Content-Type", form.FormDataContentType())
	status := make(chan int, 1)
	go func() {
		defer close(status)
		if res, err := bob.client.Do(req); err == nil {
			_ = res.Body.Close()
			status <- res.StatusCode
		}
	}()
	file, err := form.CreateFormFile("files", "notes.txt")
	servicetest.Must(t, err)
	_, err = io.WriteString(file, "pears")
	servicetest.Must(t, err)
	servicetest.Must(t, form.WriteField("text", "hello"))
	servicetest.Eventually(t, "the file to be stored", func() bool { return storedFiles() == 1 })

	f.removeBob()
	servicetest.Must(t, form.Close())
	servicetest.Must(t, upload.Close())
	testkit.Equal(t, <-status, http.StatusUnauthorized)
	chats, err := stores.Chats().All(t.Context())
	servicetest.Must(t, err)
	testkit.Equal(t, storedFiles()+len(chats), 0, "the stored files and chats")
}
