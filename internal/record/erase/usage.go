package erase

import "context"

func (p *Plan) searchUsage(ctx context.Context) error {
	if p.who.name == "" {
		return nil
	}
	agents, err := p.store.Usage.AgentsOf(ctx, p.who.name)
	if err != nil {
		return err
	}
	p.agents.add(agents...)
	p.usageTurns, err = p.store.Usage.CountTurnsOf(ctx, p.who.name)
	return err
}

func (p *Plan) renameInUsage(ctx context.Context) (err error) {
	if p.usageTurns > 0 {
		_, err = p.store.Usage.Pseudonymize(ctx, p.who.name, p.pseudonym)
	}
	return err
}
