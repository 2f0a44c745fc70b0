package console

import (
	"errors"
	"net/http"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func (c *console) agentRoutes() []route {
	return []route{{pattern: "GET /agents", access: admins, page: c.agentsPage}}
}

// agentsPage asks an executor, because the console may have none of the workspace's files but the manifest.
func (c *console) agentsPage(r *request) (page, error) {
	review, err := rpc.Review.Call(r.Context(), c.env.Bus, id.Random(), &pb.Ack{}, nil)
	if errors.Is(err, rpc.ErrNoResponder) && c.env.Bus.IsConnected() {
		return page{}, fail(http.StatusServiceUnavailable, "No executor is running, and only an executor can read the gates.")
	} else if err != nil {
		return page{}, err
	}
	return page{template: "agents", title: "Agents", section: "/agents", data: review}, nil
}
