"""Rewrites from Graph to Graph. Later stages do not learn which of them ran."""
