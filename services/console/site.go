package console

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
)

// A site is the console as browsers address it.
type site struct {
	url *url.URL
	// cookieName differs between workspaces, because a browser shares cookies among the ports of a host.
	cookieName string
}

// readSettings resolves the console's settings. The URL is nil unless the manifest has one.
func readSettings(w service.Workspace, settings *manifest.Console) (address string, public *url.URL, err error) {
	if address, err = w.Setting("console.listen", settings.Listen); err != nil {
		return "", nil, err
	}
	if err := manifest.CheckListenAddress("console.listen", address); err != nil {
		return "", nil, err
	}
	written, err := w.Setting("console.url", settings.URL)
	if written == "" || err != nil {
		return address, nil, err
	}
	if public, err = manifest.ParseConsoleURL(written); err != nil {
		return "", nil, fmt.Errorf("console.url %w", err)
	}
	return address, public, nil
}

// listen opens the console's port.
func listen(env *service.Runtime, settings *manifest.Console) (net.Listener, site, error) {
	address, public, err := readSettings(env.Workspace, settings)
	if err != nil {
		return nil, site{}, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, site{}, fmt.Errorf("console.listen: %w", err)
	}
	s, sharedByReplicas := site{url: public}, address
	if public != nil {
		sharedByReplicas = public.String()
	} else {
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		s.url = localURL(address, port)
	}
	s.cookieName = "openstation-" + id.Short(id.Hash(env.Namespace, sharedByReplicas))
	if s.isSecure() {
		s.cookieName = "__Host-" + s.cookieName // The prefix stops a sibling domain from setting the cookie.
	}
	return listener, s, nil
}

// localURL returns the URL of a console that has no console.url.
func localURL(address, port string) *url.URL {
	host, _, _ := net.SplitHostPort(address) // readSettings has checked it.
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return &url.URL{Scheme: "http", Host: net.JoinHostPort(strings.ToLower(host), port)}
}

func (s site) isSecure() bool { return s.url.Scheme == "https" }

// answersTo reports whether a Host header names this console. The check stops DNS rebinding, which needs
// a name that someone else controls. Addresses and localhost therefore pass on any port, as a tunnel needs.
func (s site) answersTo(header string) bool {
	host := strings.ToLower((&url.URL{Host: header}).Hostname())
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost" || host == s.url.Hostname()
}

// cookie returns the session cookie. A negative maxAge deletes it.
func (s site) cookie(token string, maxAge int) *http.Cookie {
	return &http.Cookie{
		Name: s.cookieName, Value: token, Path: "/", MaxAge: maxAge,
		HttpOnly: true, Secure: s.isSecure(), SameSite: http.SameSiteLaxMode,
	}
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// protect applies the rules that hold for every request, whatever its route.
func (s site) protect(next http.Handler) http.Handler {
	sameOrigin := http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("Cache-Control", "no-store")
		h.Set("X-Content-Type-Options", "nosniff")
		// Other sites get no referrer. With "no-referrer", a browser would also hide a form's Origin,
		// which is all that the cross-origin check has on plain HTTP.
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		if !s.answersTo(r.Host) {
			http.Error(w, "The console does not answer to this host name. Set console.url to the address that you use.",
				http.StatusMisdirectedRequest)
			return
		}
		sameOrigin.ServeHTTP(w, r)
	})
}
