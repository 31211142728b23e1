"""Making a failing program smaller."""
