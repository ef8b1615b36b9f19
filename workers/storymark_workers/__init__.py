"""Celery workers: they move the inbox, embed, and run passes."""
