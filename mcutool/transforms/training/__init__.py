"""On-device training, as a transform from one graph to another."""
