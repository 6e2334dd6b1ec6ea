# `docker compose up` serves every model file in ./models at http://127.0.0.1:8000.
services:
  credband:
    build: .
    command: ["serve", "/models"]
    ports:
      - "127.0.0.1:8000:8000"
    volumes:
      - ./models:/models:ro
