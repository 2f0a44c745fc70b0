package console

// recordRoutes returns the routes of the screens that read the record.
func (c *console) recordRoutes() []route { return nil }
