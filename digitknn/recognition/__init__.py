"""28×28 images -> predictions: the methods, the references, the ranking and the vote."""
