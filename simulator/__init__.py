"""A seeded fleet made from bearing physics, and the pacing of streams."""
