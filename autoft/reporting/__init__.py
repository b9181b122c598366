"""What users see. Views read a search's record and never change it."""
