package speech_test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/speechtest"
	"github.com/openstation-dev/openstation/services/executor/internal/speech"
)

// opus returns a sentence of two to three seconds, which flite spoke and opusenc encoded.
func opus(t *testing.T) []byte {
	content, err := os.ReadFile("testdata/speech.ogg")
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func box(name, body string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(8+len(body)))) + name + body
}

// mp4 returns a file whose movie header has that duration, in milliseconds.
func mp4(brand string, duration uint32) string {
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(make([]byte, 12), 1000), duration)
	return box("ftyp", brand+"\x00\x00\x00\x00") + box("mdat", "moov") + box("moov", box("mvhd", string(header)))
}

func TestIdentify(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		content, extension string
		length             time.Duration
	}{
		"Opus":           {string(opus(t)), ".ogg", 2 * time.Second},
		"WAV":            {string(speechtest.Wave(601, "")), ".wav", 601 * time.Second},
		"a voice memo":   {mp4("M4A ", 61500), ".m4a", 61 * time.Second},
		"a video note":   {mp4("isom", 5000), ".mp4", 5 * time.Second},
		"fragmented MP4": {mp4("iso5", 1<<32-1), ".mp4", 0},
		"WebM":           {"\x1a\x45\xdf\xa3\x9f", ".webm", 0},
		"MP3 with a tag": {"ID3\x04", ".mp3", 0},
		"bare MP3":       {"\xff\xfb\x90", ".mp3", 0},
		"AAC":            {"\xff\xf1\x50", ".aac", 0},
		"FLAC":           {"fLaC\x00", ".flac", 0},
		"AMR":            {"#!AMR\n", ".amr", 0},
		"a playlist":     {"#EXTM3U\nnotes.wav\n", "", 0},
		"an empty file":  {"", "", 0},
	} {
		audio, known := speech.Identify([]byte(c.content))
		testkit.Equal(t, known, c.extension != "", name)
		testkit.Equal(t, audio.Extension, c.extension, name)
		testkit.Equal(t, audio.Length, c.length, name)
		for end := range min(len(c.content), 2000) {
			if cut, _ := speech.Identify([]byte(c.content[:end])); cut.Length < 0 || cut.Length > c.length {
				t.Errorf("%s, cut at %d bytes, lasts %v", name, end, cut.Length)
			}
		}
	}
}

func TestATagMustBeFollowedByAudio(t *testing.T) {
	t.Parallel()
	tag := "ID3\x04\x00\x00\x00\x00\x01\x02" + strings.Repeat("t", 130)
	const withFooter = "ID3\x04\x00\x10\x00\x00\x00\x01t3DI\x04\x00\x10\x00\x00\x00\x01"
	for rest, want := range map[string]bool{
		"\xff\xfb\x90":         true,
		"\x00\x00\xff\xfb\x90": true,
		"fLaC\x00":             true,
		"#EXTM3U\nnotes.wav\n": false,
	} {
		for _, tags := range []string{tag, tag + tag, withFooter} {
			_, known := speech.Identify([]byte(tags + rest))
			testkit.Equal(t, known, want, fmt.Sprintf("%q after %d bytes of tags", rest, len(tags)))
		}
	}
}

func transcribe(t *testing.T, server speech.Server, content []byte) (string, error) {
	audio, _ := speech.Identify(content)
	return server.Transcribe(t.Context(), audio)
}

func TestTheServerGetsAFileThatItAccepts(t *testing.T) {
	t.Parallel()
	api := speechtest.New(t)
	for _, url := range []string{api.URL, api.URL + "/", api.URL + "/audio/transcriptions", api.URL + "?version=1"} {
		text, err := transcribe(t, speech.Server{URL: url, Model: speechtest.Model, Key: speechtest.Key}, opus(t))
		testkit.Equal(t, fmt.Sprint(text, " ", err), "voice.ogg <nil>", url)
	}
}

func TestOnlyTemporaryFailuresAreRetried(t *testing.T) {
	t.Parallel()
	broken := speechtest.ServerError()
	for name, c := range map[string]struct {
		failures []speechtest.Failure
		requests int
		want     string
	}{
		"a short outage": {[]speechtest.Failure{speechtest.RateLimited("1"), broken}, 3, "hello"},
		"a long outage":  {[]speechtest.Failure{broken, broken, broken}, 3, "500: The server had an error"},
		"a long wait":    {[]speechtest.Failure{speechtest.RateLimited("600")}, 1, "429 rate_limit_exceeded"},
		"no credit":      {[]speechtest.Failure{speechtest.OutOfQuota()}, 1, "429 insufficient_quota: You exceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			api := speechtest.New(t)
			api.FailNext(c.failures...)
			server := speech.Server{URL: api.URL, Model: speechtest.Model, Key: speechtest.Key}
			text, err := transcribe(t, server, speechtest.Wave(1, "hello"))
			testkit.Contains(t, fmt.Sprint(text, " ", err), c.want)
			testkit.Equal(t, api.Requests(), c.requests)
		})
	}
}

func TestErrorsSayWhatIsWrongAndHoldNoPartOfTheKey(t *testing.T) {
	t.Parallel()
	api := speechtest.New(t)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.TrimSuffix(r.URL.Path, "/audio/transcriptions") {
		case "/moved":
			http.Redirect(w, r, api.URL+"/audio/transcriptions", http.StatusTemporaryRedirect)
		case "/echo":
			http.Error(w, "refused "+r.Header.Get("Authorization"), http.StatusForbidden)
		default:
			fmt.Fprint(w, "<html>Sign in</html>")
		}
	}))
	defer other.Close()
	const model, key = speechtest.Model, speechtest.Key
	for want, server := range map[string]speech.Server{
		"401 invalid_api_key: check transcribe.key": {URL: api.URL, Model: model, Key: "sk-speech-wrong"},
		"404 model_not_found":                       {URL: api.URL, Model: "whisper-9", Key: key},
		"Invalid URL":                               {URL: api.URL + "/v1", Model: model, Key: key},
		"answered 307":                              {URL: other.URL + "/moved", Model: model, Key: key},
		"403: refused Bearer [key]":                 {URL: other.URL + "/echo", Model: model, Key: key},
		"not JSON":                                  {URL: other.URL, Model: model, Key: key},
	} {
		_, err := transcribe(t, server, opus(t))
		testkit.Contains(t, fmt.Sprint(err), want)
		testkit.Equal(t, strings.Contains(fmt.Sprint(err), "sk-"), false, want)
	}
}
