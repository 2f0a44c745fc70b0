package executor

import (
	"errors"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
)

const tellOperator = " Please tell whoever runs this agent."

// causeOf returns the cause of a failure that claude reported, or CauseUnknown.
func causeOf(err error) claude.Cause {
	if turnErr, ok := errors.AsType[*claude.TurnError](err); ok {
		return turnErr.Cause()
	}
	return claude.CauseUnknown
}

// advice says what went wrong, and what the person can do that may work.
func (t *claudeTurn) advice(cause claude.Cause) string {
	switch cause {
	case claude.CauseLoggedOut:
		return "I am not logged in to Claude, so the operator has to add credentials before I can answer."
	case claude.CauseUnauthorized:
		return "Claude rejected my credentials, so the operator has to renew them before I can answer."
	case claude.CauseNoCredit:
		return "The Claude account that I use has run out of credit, reached its spending limit or been disabled." +
			tellOperator
	case claude.CauseNoModel:
		return "The model that I am set up to use is retired or not available." + tellOperator
	case claude.CauseRateLimit:
		return limitAdvice(t.seen.usageLimit)
	case claude.CauseOverloaded:
		return "Claude is overloaded right now, so please try again in a little while."
	case claude.CauseUnreachable:
		return "I could not get an answer from Claude, so please try again in a little while."
	case claude.CauseOutputLimit:
		return "My answer was too long and was cut off. Ask me to go on, or ask for less at a time."
	case claude.CauseHook:
		return "One of this agent's hooks stopped me. If you did not expect that, tell whoever runs this agent."
	case claude.CauseTooLong:
		if t.seen.modelAnswered {
			return "What I read along the way was too long for Claude." + t.afterRejection("Ask for less at a time")
		}
		return "That message is too long for Claude." + t.afterRejection("Send a shorter one")
	case claude.CauseBadImage:
		return "Claude could not read an image." + t.afterRejection("Try another image or another format")
	case claude.CauseRefusal:
		return "Claude declined to answer that message." + t.afterRejection("Try putting it another way")
	case claude.CauseBadRequest:
		return "Claude refused the request." + t.afterRejection("Try putting it another way") +
			" If nothing helps, tell whoever runs this agent."
	default:
		return sayUnknown
	}
}

// afterRejection tells the person how to continue after the API has rejected a turn.
func (t *claudeTurn) afterRejection(retry string) string {
	sendNew := "send " + command.Mark(t.turn.Envelope) + "new to start a new session."
	switch {
	case t.turn.Background:
		return ""
	case t.turn.Envelope.OneOff:
		return " " + retry + "."
	case t.history.undone:
		return " I have left this message out of our conversation. " + retry +
			". If other messages fail too, " + sendNew
	default:
		return " Please " + sendNew
	}
}

func limitAdvice(limit *claude.LimitReached) string {
	if limit == nil {
		return "Claude's rate limit has been reached, so please try again in a little while."
	}
	reached := "The Claude account that I use has reached its usage limit."
	if limit.Weekly {
		reached = "The Claude account that I use has reached its weekly limit."
	}
	if limit.ResetsAt.IsZero() {
		return reached + tellOperator
	}
	return reached + " It resets on " + limit.ResetsAt.UTC().Format("Monday, 2 January at 15:04 MST") + "."
}
