package console

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/signin"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// revokeInterval is how often the console looks for an edit of the manifest that removes a person.
const revokeInterval = time.Second

func (c *console) loginRoutes() []route {
	return []route{
		{pattern: "GET /login", access: anyone, page: loginPage},
		{pattern: "POST /login", access: anyone, handle: c.login},
		{pattern: "POST /logout", access: signedIn, handle: c.logout},
	}
}

// signInLink makes a link. The operator may ask for anyone's, and gets an impersonated session for a
// person. The bridge may ask only for a listed person's own.
func (c *console) signInLink(ctx context.Context, req rpc.Request[*pb.SignInRequest]) (*pb.SignInLink, error) {
	m, person := c.env.Manifest.Current(), req.Body.GetPerson()
	_, listed := m.People[person]
	byOperator := req.Caller == manifest.ConnectorREPL
	switch {
	case !byOperator && req.Caller != service.Bridge:
		return &pb.SignInLink{Refusal: req.Caller + " may not ask for a sign-in link"}, nil
	case !listed && (!byOperator || person != manifest.Operator):
		return &pb.SignInLink{Refusal: fmt.Sprintf("the manifest does not list %q under `people`", person)}, nil
	}
	link := &pb.SignIn{Person: person, Identity: identityOf(m, person), Impersonated: byOperator && listed}
	token, err := c.signIns.create(ctx, linkToken, link, time.Now().Add(linkLifetime))
	if err != nil {
		return nil, err
	}
	return &pb.SignInLink{Url: signin.Link(c.site.url.String(), token)}, nil
}

// loginView is the data of the sign-in page.
type loginView struct{ Problem string }

// loginPage uses up no link. A chat app that fetches a link for a preview does not even send its token.
func loginPage(*request) (page, error) { return loginPageWith(http.StatusOK, ""), nil }

func loginPageWith(status int, problem string) page {
	return page{template: "login", title: "Sign in", status: status, bare: true, data: loginView{Problem: problem}}
}

func (c *console) login(w http.ResponseWriter, r *request) error {
	ctx, cancel := c.whileConnected(r.Context(), sessionTimeout)
	defer cancel()
	link, err := c.signIns.take(ctx, linkToken, r.PostFormValue("token"))
	if err != nil {
		return errUnavailable(err)
	}
	if !viewerOf(r.manifest, link).SignedIn() {
		return c.render(w, r, loginPageWith(http.StatusUnauthorized,
			"This link has expired or has already been used. Ask for a new one."))
	}
	if old, err := r.Cookie(c.site.cookieName); err == nil {
		if _, err := c.signIns.take(ctx, sessionToken, old.Value); err != nil {
			return errUnavailable(err)
		}
	}
	token, err := c.signIns.create(ctx, sessionToken, link, time.Now().Add(sessionLifetime))
	if err != nil {
		return errUnavailable(err)
	}
	c.env.Log.Info("signed in to the console", "person", link.Person, "impersonated", link.Impersonated)
	http.SetCookie(w, c.site.cookie(token, int(sessionLifetime.Seconds())))
	return redirect(w, r, "/")
}

func (c *console) logout(w http.ResponseWriter, r *request) error {
	if _, err := c.signIns.take(r.Context(), sessionToken, r.session); err != nil {
		return err
	}
	http.SetCookie(w, c.site.cookie("", -1))
	return redirect(w, r, "/login")
}

// revokeOutdated deletes the links and sessions of removed people, at the start and after each edit of the
// manifest. They would otherwise work again if someone were later given the same name and ids.
func (c *console) revokeOutdated(ctx context.Context) {
	var checked *manifest.Manifest
	for {
		if m := c.env.Manifest.Current(); m != checked {
			// A newer manifest counts too, because a person who was just added may already have a link.
			err := c.client.RevokeSignIns(ctx, func(record *pb.SignIn) bool {
				return !viewerOf(m, record).SignedIn() && !viewerOf(c.env.Manifest.Current(), record).SignedIn()
			})
			if err == nil {
				checked = m
			} else if ctx.Err() == nil {
				c.env.Log.Warn("could not delete the sessions of removed people, and will retry", "error", err)
			}
		}
		if backoff.Sleep(ctx, revokeInterval) != nil {
			return
		}
	}
}
