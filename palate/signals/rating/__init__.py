"""The rating signal: every rating model is served by this one code."""
