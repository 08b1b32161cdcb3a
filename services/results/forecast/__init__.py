"""What a session is expected to take, from a rehearsal of its policy on real tissue."""
