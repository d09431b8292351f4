"""What releases promised: their docs' programs run, and what they stored opens."""
