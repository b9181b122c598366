"""Code that runs inside the user's script. It imports no other part of autoft."""
