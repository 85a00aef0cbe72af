FROM debian:trixie-slim
COPY weed /usr/bin/weed
