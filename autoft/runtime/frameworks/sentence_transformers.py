"""A trial does not push its model to the Hub."""

from .huggingface_hub import skip_push

TESTED = "sentence-transformers 6.3"
PATCHES = {"sentence_transformers": skip_push("SentenceTransformer", "CrossEncoder")}
