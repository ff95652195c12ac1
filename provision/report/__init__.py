"""Plans, reports and the status, as text and as JSON."""
