services:
  server:
    build: .
    restart: unless-stopped
    environment:
      # Left empty, the server makes a key: `docker compose exec server cat /data/api-key`.
      DWELLWISE_API_KEY: ${DWELLWISE_API_KEY:-}
    ports:
      - "127.0.0.1:8000:8000"
    volumes:
      - data:/data

volumes:
  data:
