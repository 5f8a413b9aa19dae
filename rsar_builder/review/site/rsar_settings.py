"""Label Studio's Django settings, with no open sign-up and no calls home from the server or its pages."""

# mypy: ignore-errors
import os

# Label Studio acts on some of these while its settings load.
os.environ.update(
    LABEL_STUDIO_COLLECT_ANALYTICS="false",
    LABEL_STUDIO_SENTRY_DSN="",
    LABEL_STUDIO_FRONTEND_SENTRY_DSN="",
    SENTRY_DSN="",
    FRONTEND_SENTRY_DSN="",
    LABEL_STUDIO_LATEST_VERSION_CHECK="false",
    LABEL_STUDIO_FEATURE_FLAGS_OFFLINE="true",
    LABEL_STUDIO_DISABLE_SIGNUP_WITHOUT_LINK="true",
    LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED="false",
    LABEL_STUDIO_ENABLE_CSP="false",
    LABEL_STUDIO_DEBUG="false",  # or a plain DEBUG in the shell would show visitors its settings
)

# The second module reads the first one's settings back through Django, and so from here, as it loads.
from core.settings.base import *  # noqa: F403
from core.settings.label_studio import *  # noqa: F403
from django.http import HttpResponseNotFound

CORS_ALLOW_ALL_ORIGINS = False
MIDDLEWARE.insert(0, f"{__name__}.stay_home")  # noqa: F405


def stay_home(respond):
    def middleware(request):
        # No setting stops the server from fetching these tips from GitHub.
        response = HttpResponseNotFound() if request.path.startswith("/heidi-tips") else respond(request)
        response.setdefault(
            "Content-Security-Policy", "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"
        )
        return response

    return middleware
