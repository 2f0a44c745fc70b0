package console

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/chat/signin"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func (f *fixture) signInStore() signIns {
	stores, err := store.OpenConnectorStores(f.t.Context(), f.bridge.Bus, manifest.ConnectorConsole, nil)
	servicetest.Must(f.t, err)
	return signIns{bucket: stores.SignIns}
}

func (f *fixture) storedSignIns(person string) []store.Entry[string, *pb.SignIn] {
	entries, err := f.signInStore().bucket.Select(f.t.Context(), func(s *pb.SignIn) bool { return s.Person == person })
	servicetest.Must(f.t, err)
	return entries
}

func (b *browser) cookie() *http.Cookie {
	address, _ := url.Parse(b.url) // The console has listened on it.
	return b.client.Jar.Cookies(address)[0]
}

// getWith requests the overview with exactly this cookie.
func (f *fixture) getWith(name, token string) int {
	b := f.stranger()
	req := b.request(http.MethodGet, "/", nil)
	req.AddCookie(&http.Cookie{Name: name, Value: token})
	return b.do(req).status
}

func TestLinksAndSessions(t *testing.T) {
	t.Parallel()
	f := startConsole(t, teamManifest)

	t.Run("a link works once, and fetching it does not use it up", func(t *testing.T) {
		link := f.link(f.bridge, "bob")
		f.stranger().page(strings.TrimPrefix(link.Url, f.url))
		var signedIn atomic.Int32
		var attempts sync.WaitGroup
		for range 12 {
			attempts.Go(func() {
				if f.stranger().redeem(link).status == http.StatusSeeOther {
					signedIn.Add(1)
				}
			})
		}
		attempts.Wait()
		testkit.Equal(t, signedIn.Load(), 1)
		testkit.Contains(t, f.stranger().redeem(link).body, "expired or has already been used")
	})

	t.Run("tokens expire, are stored hashed, and work only as their own kind", func(t *testing.T) {
		before := time.Now()
		link := f.link(f.bridge, "cy")
		_, token, _ := strings.Cut(link.Url, signin.TokenPrefix)
		stored := f.storedSignIns("cy")[0]
		if expires := stored.Record.Expires.AsTime(); expires.Before(before.Add(5*time.Minute)) ||
			expires.After(time.Now().Add(5*time.Minute)) {
			t.Errorf("a link from %s expires at %s", before, expires)
		}
		session := f.signIn("cy").cookie()
		for _, entry := range f.storedSignIns("cy") {
			testkit.Lacks(t, entry.Key+entry.Record.String()+f.Log(), token, session.Value)
		}
		testkit.Equal(t, f.getWith(session.Name, session.Value), http.StatusOK)
		testkit.Equal(t, f.getWith(session.Name, token), http.StatusUnauthorized)
		testkit.Equal(t, f.stranger().post("/login", url.Values{"token": {session.Value}}).status, http.StatusUnauthorized)

		expired := func(kind tokenKind) string {
			token, err := f.signInStore().create(t.Context(), kind, stored.Record, time.Now())
			servicetest.Must(t, err)
			return token
		}
		testkit.Equal(t, f.getWith(session.Name, expired(sessionToken)), http.StatusUnauthorized)
		testkit.Equal(t, f.stranger().post("/login", url.Values{"token": {expired(linkToken)}}).status,
			http.StatusUnauthorized)
	})

	t.Run("only the operator gets the operator's link", func(t *testing.T) {
		for _, link := range []*pb.SignInLink{
			f.link(f.bridge, manifest.Operator), f.link(f.bridge, ""), f.link(f.operator, "eve"),
			f.link(f.Connect(manifest.ConnectorTelegram), "ada"),
		} {
			if link.Url != "" || link.Refusal == "" {
				t.Errorf("got %v, want a refusal", link)
			}
		}
		testkit.Contains(t, f.signIn(manifest.Operator).page("/"), "Operator", `href="/agents"`)
		testkit.Contains(t, f.impersonate("bob").page("/"), "You are viewing the console as")
		testkit.Lacks(t, f.signIn("bob").page("/"), "You are viewing the console as", `href="/agents"`)
	})

	t.Run("signing out ends the session and its streams", func(t *testing.T) {
		bob := f.signIn("bob")
		session, live := bob.cookie(), bob.stream("/")
		live.await(eventCurrent, "")
		bob.post("/logout", nil)
		live.await(eventReload, "")
		testkit.Equal(t, f.getWith(session.Name, session.Value), http.StatusUnauthorized)
	})

	t.Run("another site can neither post nor rebind a name", func(t *testing.T) {
		bob := f.signIn("bob")
		for header, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "http://localhost:1"} {
			req := bob.request(http.MethodPost, "/logout", nil)
			req.Header.Set(header, value)
			testkit.Equal(t, bob.do(req).status, http.StatusForbidden, header)
		}
		for host, want := range map[string]int{"rebound.example": 421, "localhost.example:80": 421, "localhost:1": 200} {
			req := bob.request(http.MethodGet, "/login", nil)
			req.Host = host
			testkit.Equal(t, bob.do(req).status, want, host)
		}
		page := bob.get("/")
		testkit.Equal(t, page.status, http.StatusOK)
		testkit.Equal(t, page.header.Get("Cache-Control"), "no-store")
	})

	t.Run("a replica shares the sessions", func(t *testing.T) {
		bob := f.signIn("bob")
		f.Start(manifest.ConnectorConsole, Run)
		servicetest.Eventually(t, "a link from the replica", func() bool {
			bob.url, _, _ = strings.Cut(f.link(f.bridge, "bob").Url, "/login")
			return bob.url != f.url
		})
		bob.page("/")
	})
}

func TestAnEditOfTheManifestTakesEffectAtOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		person, old, edited string
		path                string
		want                int
	}{
		"removed":                 {"bob", "  bob: {telegram: 1002}\n", "", "/", 401},
		"removed in a bad edit":   {"bob", "  bob: {telegram: 1002}\n", "limitz: {}\n", "/", 401},
		"renamed":                 {"bob", "bob:", "robert:", "/", 401},
		"someone else's name now": {"bob", "1002", "2002", "/", 401},
		"no longer an admin":      {"ada", "admins: [ada]", "admins: [cy]", "/agents", 403},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startConsole(t, teamManifest)
			b, unused := f.signIn(c.person), f.link(f.bridge, c.person)
			live := b.stream("/")
			live.await(eventCurrent, "")
			f.writeManifest(strings.Replace(teamManifest, c.old, c.edited, 1))
			testkit.Equal(t, b.get(c.path).status, c.want)
			live.await(eventReload, "")
			if event, _ := live.next(); event != "" {
				t.Errorf("the stream went on with %q", event)
			}
			if c.want != http.StatusUnauthorized {
				return
			}
			testkit.Equal(t, f.stranger().redeem(unused).status, http.StatusUnauthorized)
			servicetest.Eventually(t, "the session to be deleted", func() bool { return len(f.storedSignIns(c.person)) == 0 })
			f.writeManifest(teamManifest)
			testkit.Equal(t, b.get("/").status, http.StatusUnauthorized, "once the name is listed again")
		})
	}
}

func TestTheCookie(t *testing.T) {
	t.Parallel()
	cookieOf := func(workspace, url string) *http.Cookie {
		services := servicetest.WithManifest(t, "name: "+workspace+"\nagents: {a: {}}\n")
		settings := &manifest.Console{Listen: "127.0.0.1:0", URL: manifest.Template(url)}
		listener, s, err := listen(services.Connect("test"), settings)
		servicetest.Must(t, err)
		defer listener.Close()
		testkit.Equal(t, s.answersTo("Agents.example.com"), url != "")
		return s.cookie("token", 1)
	}
	one, other, secure := cookieOf("one", ""), cookieOf("other", ""), cookieOf("one", "https://agents.example.com/")
	if one.Name == other.Name || !one.HttpOnly || one.SameSite != http.SameSiteLaxMode || one.Secure {
		t.Errorf("two workspaces on one host have the cookies %q and %q", one, other)
	}
	if !secure.Secure || !strings.HasPrefix(secure.Name, "__Host-") {
		t.Errorf("under https the cookie is %q", secure)
	}
}
