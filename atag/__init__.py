"""Attributed abnormality graphs from radiology reports, and models that write from them."""
