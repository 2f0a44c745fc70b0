package slack

import (
	"net/url"
	"slices"
)

// A Status is what Slack shows under a thread while an app works.
type Status struct {
	// Session is the status of the agent session. The Stop button shows while it is "processing".
	Session string
	// Line is the text of the status line. A post by the bot clears it.
	Line string
}

type threadID struct{ channel, ts string }

// Status returns what the thread under parent shows.
func (s *Server) Status(parent Message) Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.statuses[threadID{parent.Channel, parent.TS}]
}

// Stop presses Slack's own Stop button in the thread under parent. The status stays as it is.
func (s *Server) Stop(user string, parent Message) {
	defer s.mu.Change()()
	if s.statuses[threadID{parent.Channel, parent.TS}].Session != "processing" ||
		!slices.Contains(s.App.Settings.Events.Bot, "agent_session_stopped") {
		s.t.Error("slack: the thread shows no Stop button")
		return
	}
	s.emit(Event{
		Type: "agent_session_stopped", Channel: parent.Channel, Thread: parent.TS, User: user, EventTS: s.newTS(),
	})
}

// The methods below need the lock.

func (s *Server) setSessionStatus(args url.Values) response {
	if s.App.Features.Agent.Description == "" || !s.permits("assistant:write") {
		return refuse("not_authorized")
	}
	if !slices.Contains([]string{"processing", "active", "suspended", "closed"}, args.Get("status")) {
		return refuse("invalid_arguments")
	}
	return s.changeStatus(args, func(status *Status) { status.Session = args.Get("status") })
}

func (s *Server) setStatusLine(args url.Values) response {
	if len([]rune(args.Get("status"))) > 50 {
		return refuse("invalid_arguments")
	}
	return s.changeStatus(args, func(status *Status) { status.Line = args.Get("status") })
}

func (s *Server) changeStatus(args url.Values, edit func(*Status)) response {
	thread := threadID{args.Get("channel_id"), args.Get("thread_ts")}
	if s.find(thread.channel, thread.ts) == nil {
		return refuse("invalid_thread_ts")
	}
	status := s.statuses[thread]
	edit(&status)
	s.statuses[thread] = status
	return response{}
}
