"""RadLex and the chest lexicon."""
