"""From what the user asked for to a checked plan. All bad input is found here."""
