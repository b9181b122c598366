"""Code that runs inside the user's process. It imports no other part of autoft."""
