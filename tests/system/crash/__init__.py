"""What the crash tests stand on."""
