"""The web pages, their JSON API, and the reports that share their plots."""
