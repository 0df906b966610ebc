"""A picture's ink -> its numbers. The k-NN decides which ink is a digit.

ink -> rules and cells -> lines -> candidates -> lattice -> best path -> drafts -> numbers
"""
