package bridge_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/pipelinetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func TestLoginIsTextWithoutAConsole(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t, team)
	p.Send(chat, pipelinetest.DM("1", "/login")).Expect(answered, "echo: /login")
	testkit.Lacks(t, p.Send(chat, pipelinetest.DM("1", "/help")).Expect(answered, "/whoami").Text, "/login")
}

func TestOnlyAdminsAndApproversSignInWithoutARoute(t *testing.T) {
	t.Parallel()
	// No console runs, so a /login that is let through fails.
	const letThrough = "The console did not answer"
	p := pipelinetest.New(t, team+"console: {}\n")
	p.Send(chat, pipelinetest.DM("2", "/login")).Expect(forbidden, "no access")
	p.Rewrite(team + "console: {}\nadmins: [bob]\n")
	p.Send(chat, pipelinetest.DM("2", "/login")).Expect(pb.Status_STATUS_FAILED, letThrough)
	p.Rewrite(strings.Replace(team, "lookup: {", "lookup: {approvers: [bob], ", 1) + "console: {}\n")
	p.Send(chat, pipelinetest.DM("2", "/login")).Expect(pb.Status_STATUS_FAILED, letThrough)
	p.Send(chat, pipelinetest.DM("2", "/help")).Expect(forbidden, "no access")
}

func TestLogin(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t, strings.Replace(team, "chat: -7, ", "", 1)+"console: {}\n")
	p.Send(chat, pipelinetest.DM("1", "/help")).Expect(answered, "/login")
	p.Send(chat, pipelinetest.DM("1", "/login")).Expect(pb.Status_STATUS_FAILED, "The console did not answer")

	var made atomic.Int32
	console := p.Connect(manifest.ConnectorConsole).Bus
	links, err := rpc.SignInLink.Serve(console,
		func(_ context.Context, req rpc.Request[*pb.SignInRequest]) (*pb.SignInLink, error) {
			return &pb.SignInLink{Url: fmt.Sprintf("https://console.example/%s-%d", req.Body.Person, made.Add(1))}, nil
		})
	servicetest.Must(t, err)
	defer links.Close()
	servicetest.Must(t, console.Flush())

	p.Send(chat, inGroup("-7", "1", "/login")).Expect(forbidden, "only in a direct message")
	p.Send(chat, pipelinetest.DM("9", "/login")).Expect(forbidden, "Only listed people")
	p.Send(manifest.ConnectorHTTP, pipelinetest.DM("ada", "/login")).Expect(forbidden, "only in a direct message")
	p.Send(manifest.ConnectorConsole, pipelinetest.DM("ada", "/login")).Expect(forbidden, "already signed in")
	p.Send(manifest.ConnectorREPL, pipelinetest.DM(manifest.Operator, "/login")).Expect(forbidden, "openstation console")
	testkit.Equal(t, made.Load(), 0, "links made for refused senders")

	login := pipelinetest.DM("1", "/login")
	p.Send(chat, login).Expect(answered, "<https://console.example/ada-1>")
	p.Send(chat, login).Expect(answered, "<https://console.example/ada-2>")
	stored, err := p.Store().Turns.Get(t.Context(), id.ForTurn(chat, login.Key))
	servicetest.Must(t, err)
	testkit.Contains(t, stored.Outcome.Text, "works once")
	testkit.Lacks(t, stored.String()+p.Log(), "console.example")
}
