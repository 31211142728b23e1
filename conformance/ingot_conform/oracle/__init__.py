"""What is right: the reference in this process, and the choices that the specs leave."""
