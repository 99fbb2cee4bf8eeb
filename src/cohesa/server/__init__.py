"""HTTP server: the LibreTranslate and DeepL APIs, and a web page. See docs/server.md."""

from cohesa.errors import require_extra

with require_extra("serve"):
    from cohesa.server.app import Server, create_listener
    from cohesa.server.languages import TranslatorRegistry
    from cohesa.server.service import Policy, Service

__all__ = ["Policy", "Server", "Service", "TranslatorRegistry", "create_listener"]
