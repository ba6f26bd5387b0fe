"""What to use where. A decision holds facts and no words: report/decisions/ makes those."""
