"""The parent's side of measuring: workers, the order of visits, and when to stop."""
