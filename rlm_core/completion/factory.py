"""Which models the settings name, and the provider that serves them."""

from rlm_core.completion.port import Provider
from rlm_core.errors import NotConfigured
from rlm_core.settings import Settings


def model_name(settings: Settings, *, sub: bool = False) -> str:
    if not settings.model:
        advice = "Set RLM_MODEL to a litellm name, as provider/model, and set that provider's key."
        raise NotConfigured("No model is set.", advice)
    return (sub and settings.sub_model) or settings.model


def open_provider(settings: Settings) -> Provider:
    from rlm_core.completion.litellm import LiteLlm

    return LiteLlm(settings)
