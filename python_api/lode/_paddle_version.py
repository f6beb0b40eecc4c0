"""The release of Paddle that Lode reports to clients, which branch on it."""

PADDLE_VERSION = "3.3.1"
