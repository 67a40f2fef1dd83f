"""What the back ends that call a server share, and the two small ones."""
