"""The functions that `mcutool` exports, one module for each job. Import them from `mcutool`."""
