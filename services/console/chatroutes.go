package console

// chatRoutes returns the routes of Chat, Approvals and Jobs.
func (c *console) chatRoutes() []route { return nil }
