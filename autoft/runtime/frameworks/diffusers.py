"""A trial does not push its pipeline to the Hub."""

from .huggingface_hub import skip_push

TESTED = "diffusers 0.44"
PATCHES = {"diffusers.utils.hub_utils": skip_push("PushToHubMixin")}
