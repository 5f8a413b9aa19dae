#!/bin/sh
# Runs Label Studio for a team, on PostgreSQL, in the foreground. team.md explains the settings.
set -eu

: "${POSTGRE_HOST:?}" "${POSTGRE_NAME:?}" "${POSTGRE_USER:?}" "${POSTGRE_PASSWORD:?}"
: "${LABEL_STUDIO_HOST:?the address that annotators open}" "${LABEL_STUDIO_BASE_DATA_DIR:?}"
: "${LABEL_STUDIO_USERNAME:?the first account}" "${LABEL_STUDIO_PASSWORD:?}"

server_python=$("${PYTHON:-python3}" -c 'from rsar_builder.review.server import install; print(install())')
PYTHONPATH=$("${PYTHON:-python3}" -c 'from rsar_builder.review import site; print(*site.__path__)')
export PYTHONPATH DJANGO_DB=postgresql DJANGO_SETTINGS_MODULE=rsar_settings
export LABEL_STUDIO_CSRF_TRUSTED_ORIGINS="$LABEL_STUDIO_HOST" LABEL_STUDIO_PORT="${LABEL_STUDIO_PORT:-8080}"

umask 077
mkdir -p "$LABEL_STUDIO_BASE_DATA_DIR"
cd "$LABEL_STUDIO_BASE_DATA_DIR"
exec "$server_python" -m rsar_launch start --no-browser --internal-host "${LISTEN_ON:-127.0.0.1}"
