"""The most that one message may hold. Past any of these it is rejected."""

MESSAGE_BYTES = 16 * 2**20
NESTING = 64
FEATURES = 250_000  # fields, and categories, of one example
PATH_BYTES = 8 * 2**20  # all the dotted paths of one example together
NAME_BYTES = 24 * 2**20  # all its features' names together, each with its path
NUMBER_SIZE = 1e150  # its square must stay finite
IMPORTANCE = 1e15
