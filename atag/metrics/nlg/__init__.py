"""Text overlap: BLEU, ROUGE-L, CIDEr and METEOR."""
