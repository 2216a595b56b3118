package lower

import "github.com/holdfast/holdfast/internal/graph"

// treeRegressor gives the shape of an ensemble's answer, so that networks can
// be built around it. Model refuses to run it.
func treeRegressor(c *call) *value {
	x := c.float(0)
	needRank(x, 2, 2)
	for _, a := range c.source.Attributes {
		c.ignore(a.Name)
	}
	return x.with(graph.Input(x.shape[0], c.integer("n_targets", 1)))
}
