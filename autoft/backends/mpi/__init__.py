"""Running trials on other machines."""
