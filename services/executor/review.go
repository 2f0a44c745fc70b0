package executor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/gate/review"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/workspace"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Review returns what `check` shows, given the environment that the workspace's executor would have. It
// changes nothing. The error is manifest.Problems.
func Review(root string, m *manifest.Manifest, process workspace.Env) (review.Report, error) {
	report, err := review.Run(root, m)
	if err != nil {
		return review.Report{}, err
	}
	sandbox := ReportSandbox(root, m, process)
	report.AddSandbox(root, review.Sandbox{
		Summary: sandbox.Summary, MachineGaps: sandbox.MachineGaps, Agents: sandbox.Agents, Programs: sandbox.Programs,
	}, sandbox.Warnings)
	return report, sandbox.Errors.Err()
}

// review answers the console, for the manifest that is in force here.
func (e *executor) review(context.Context, rpc.Request[*pb.Ack]) (*pb.Review, error) {
	report, err := Review(e.env.Root, e.env.Manifest.Current(), e.env.Environ)
	if problems, ok := errors.AsType[manifest.Problems](err); ok {
		return &pb.Review{Problems: e.findings(problems)}, nil
	} else if err != nil {
		return nil, err
	}
	r := &pb.Review{
		Warnings: e.findings(report.Warnings), Locked: validTexts(report.Locked),
		RunsWithoutGrant: reviewEntries(report.RunsWithoutGrant),
		Sandbox:          report.Sandbox.Summary, SandboxGaps: report.Sandbox.MachineGaps,
	}
	for _, a := range report.Agents {
		r.Agents = append(r.Agents, &pb.AgentReview{
			Name: a.Name, Role: a.Role, ReachedBy: a.ReachedBy,
			May: reviewEntries(a.May), Asks: reviewEntries(a.Asks), MayNot: reviewEntries(a.MayNot),
			ReadDenyGaps: validTexts(a.ReadDenyGaps), Otherwise: a.Otherwise(), Approval: a.Approval,
			Scripts: validTexts(report.Sandbox.Agents[a.Name]),
		})
	}
	for _, purpose := range slices.Sorted(maps.Keys(report.Sandbox.Programs)) {
		r.Programs = append(r.Programs,
			&pb.ProgramReview{Purpose: purpose, Scripts: validTexts(report.Sandbox.Programs[purpose])})
	}
	return r, nil
}

func (e *executor) findings(problems manifest.Problems) (all []*pb.Finding) {
	for _, p := range problems {
		p.File = strings.TrimPrefix(p.File, e.env.Root+"/")
		all = append(all, &pb.Finding{Place: validText(p.Place()), Message: validText(p.Message), Fix: validText(p.Fix)})
	}
	return all
}

func reviewEntries(entries []review.Entry) (all []*pb.ReviewEntry) {
	for _, e := range entries {
		all = append(all,
			&pb.ReviewEntry{Subject: validText(e.Subject), Meaning: validText(e.Meaning), Source: validText(e.Source)})
	}
	return all
}

func validTexts(texts []string) (all []string) {
	for _, text := range texts {
		all = append(all, validText(text))
	}
	return all
}
