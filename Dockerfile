# The example deployment in workers/. docker-compose.yml runs every one of its processes from this image.
FROM python:3.15-slim

COPY pyproject.toml README.md /source/
COPY celeryflow /source/celeryflow
RUN pip install --no-cache-dir "/source[files]" \
    && useradd --create-home office \
    && install --directory --owner=office /home/office/back-office

COPY beat_schedule.py /app/
COPY workers /app/workers
ENV PYTHONPATH=/app PYTHONUNBUFFERED=1

USER office
WORKDIR /home/office
CMD ["celery", "-A", "workers", "worker"]
