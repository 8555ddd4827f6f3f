"""The losses and optimisers of on-device training."""
