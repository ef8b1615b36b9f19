"""Starts the services that the user has not named, as children of this process."""
