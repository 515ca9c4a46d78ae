#!/bin/sh
# A stand-in for systemctl or docker: it restarts nothing, and records the request in restarts.log.
set -eu

case "${1-} ${2-}" in
  "restart web" | "restart worker") ;;
  *) echo "usage: service.sh restart web|worker" >&2; exit 2 ;;
esac

echo "$(date -u +%Y-%m-%dT%H:%M:%SZ) $2" >> "$(dirname "$0")/restarts.log"
echo "$2 restarted"
