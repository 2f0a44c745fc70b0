package telemetry

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/version"
)

const otlpPrefix = "OTEL_EXPORTER_OTLP_"

// otlpEnv reads the standard variables of an OTLP exporter.
type otlpEnv func(string) string

// setting prefers the variable for traces to the one for all signals.
func (getenv otlpEnv) setting(name string) string {
	return cmp.Or(getenv.exact("TRACES_"+name), getenv.exact(name))
}

func (getenv otlpEnv) exact(name string) string { return strings.TrimSpace(getenv(otlpPrefix + name)) }

// client always returns a client. As the OpenTelemetry specification asks, it ignores a setting that it
// cannot use. The error names those settings.
func (getenv otlpEnv) client() (_ *otlpClient, ignored error) {
	header, headerErr := getenv.header()
	timeout, timeoutErr := getenv.timeout()
	roots, rootsErr := getenv.roots()
	certificates, certificatesErr := getenv.clientCertificates()
	c := &otlpClient{
		url: getenv.url(), header: header, retryDelay: backoff.Backoff{Min: time.Second, Max: 10 * time.Second},
		json:    strings.EqualFold(getenv.setting("PROTOCOL"), "http/json"),
		gzipped: strings.EqualFold(getenv.setting("COMPRESSION"), "gzip"),
		http: &http.Client{Timeout: timeout, Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: 90 * time.Second,
			TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: certificates},
		}},
	}
	header.Set("Content-Type", "application/x-protobuf")
	if c.json {
		header.Set("Content-Type", "application/json")
	}
	if c.gzipped {
		header.Set("Content-Encoding", "gzip")
	}
	return c, errors.Join(headerErr, timeoutErr, rootsErr, certificatesErr)
}

func (getenv otlpEnv) url() string {
	base := "https://localhost:4318"
	if strings.EqualFold(getenv.setting("INSECURE"), "true") {
		base = "http://localhost:4318"
	}
	base = strings.TrimSuffix(cmp.Or(getenv.exact("ENDPOINT"), base), "/")
	return cmp.Or(getenv.exact("TRACES_ENDPOINT"), base+"/v1/traces")
}

// header's error leaves the entry out, because it may hold a secret.
func (getenv otlpEnv) header() (header http.Header, err error) {
	header = http.Header{"User-Agent": {"openstation/" + version.String()}}
	for entry := range strings.FieldsFuncSeq(getenv.setting("HEADERS"), func(r rune) bool { return r == ',' }) {
		name, encoded, found := strings.Cut(entry, "=")
		value, invalid := url.PathUnescape(encoded)
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if found && invalid == nil && httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) {
			header.Set(name, value)
		} else {
			err = errors.New(otlpPrefix + "HEADERS has an entry that is not name=value")
		}
	}
	return header, err
}

func (getenv otlpEnv) timeout() (time.Duration, error) {
	const defaultMillis = 10_000
	millis, err := strconv.Atoi(cmp.Or(getenv.setting("TIMEOUT"), strconv.Itoa(defaultMillis)))
	if err != nil {
		millis, err = defaultMillis, errors.New(otlpPrefix+"TIMEOUT is not a number of milliseconds")
	}
	return time.Duration(millis) * time.Millisecond, err
}

// roots returns nil for the system's certificate authorities.
func (getenv otlpEnv) roots() (*x509.CertPool, error) {
	file := getenv.setting("CERTIFICATE")
	if file == "" {
		return nil, nil
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("%sCERTIFICATE: %w", otlpPrefix, err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("%sCERTIFICATE: %s holds no PEM certificate", otlpPrefix, file)
	}
	return pool, nil
}

func (getenv otlpEnv) clientCertificates() ([]tls.Certificate, error) {
	file := getenv.setting("CLIENT_CERTIFICATE")
	if file == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(file, getenv.setting("CLIENT_KEY"))
	if err != nil {
		return nil, fmt.Errorf("%sCLIENT_CERTIFICATE and CLIENT_KEY: %w", otlpPrefix, err)
	}
	return []tls.Certificate{pair}, nil
}
