"""Makes every shape final: infers them, folds constants, and bounds sizes that depend on data."""
