"""Exporters and framework adapters."""
