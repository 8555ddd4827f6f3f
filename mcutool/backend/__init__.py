"""From a Graph to a Plan: kernel variants, the schedule, and an offset for each buffer."""
