"""What people talk to: the API, the command line and the dashboard."""
