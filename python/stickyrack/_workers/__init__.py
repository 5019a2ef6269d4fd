"""Ordered workers, as far as the clients have them in common. The core keeps the books."""
