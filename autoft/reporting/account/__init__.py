"""What a search showed, worked out once. The other packages here only present it."""
