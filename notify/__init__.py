"""Alerts to webhooks, mail and chat."""
