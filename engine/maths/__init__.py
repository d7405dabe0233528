"""The elementary functions, written once on lanes for every back end."""
