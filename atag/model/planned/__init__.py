"""The default writer: it plans findings, writes a sentence for each, and checks what it wrote."""
