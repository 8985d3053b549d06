"""Human votes on stored battles: the experts' review queue, and voting on stored answers."""
