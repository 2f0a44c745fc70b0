package console

type statusCache struct{}

func (c *console) overviewRoutes() []route {
	return []route{{pattern: "GET /{$}", access: signedIn, page: c.overviewPage}}
}

func (c *console) overviewPage(r *request) (page, error) {
	return page{template: "overview", title: "Overview", section: "/", data: r.viewer, regions: []string{"overview"}}, nil
}
