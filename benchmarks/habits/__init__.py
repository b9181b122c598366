"""Training scripts that are put together from ordinary habits, each with a known truth."""
