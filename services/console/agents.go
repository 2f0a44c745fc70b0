package console

func (c *console) agentRoutes() []route { return nil }
