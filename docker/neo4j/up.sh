#!/bin/sh
# Starts Neo4j in Docker. The first run writes its address and a new password to .env, here.
set -eu
cd "$(dirname "$0")"

if [ ! -f .env ]; then
    umask 077
    cat > .env <<END
NEO4J_URI=bolt://127.0.0.1:7687
NEO4J_USERNAME=neo4j
NEO4J_PASSWORD=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
END
fi

# Compose would prefer another server's password, if the shell had one.
unset NEO4J_PASSWORD
docker compose up --detach --wait
echo "Browser is at http://127.0.0.1:7474. To point ATAG at this server, run:"
echo "  set -a; . '$PWD/.env'; set +a"
