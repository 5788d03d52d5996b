"""The folder that holds settings, versions and data."""
