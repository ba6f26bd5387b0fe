"""From YAML text to a validated `Suite` whose values keep their line and column."""
