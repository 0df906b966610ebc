"""A picture's ink -> its numbers. The k-NN decides which ink is a digit."""
