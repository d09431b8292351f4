"""What release 0.1.0 promised, in public names only. The text files were recorded from it."""
