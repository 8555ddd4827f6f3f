"""Graph-to-graph rewrites. None changes a bit of an integer model's output."""
