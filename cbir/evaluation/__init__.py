"""Every metric, written once."""
