#!/bin/sh
# Starts Joern's console or, through a link with its name, one of its front ends.
# install.sh copies this file to bin/joern.
set -eu

self=$(readlink -f -- "$0")
root=${self%/bin/*}

case ${0##*/} in
    c2cpg.sh) main=io.joern.c2cpg.Main ;;
    javasrc2cpg) main=io.joern.javasrc2cpg.Main ;;
    pysrc2cpg) main=io.joern.pysrc2cpg.NewMain ;;
    *) main=io.joern.joerncli.console.ReplBridge ;;
esac

if [ "${1-}" = --version ]; then
    set -- "$root"/lib/joern-cli_3-*.jar
    version=${1##*/joern-cli_3-}
    echo "${version%.jar}"
    exit
fi

# The console hands its front ends a heap size in this form.
heap=-XX:MaxRAMPercentage=70
case ${1-} in
    -J-Xmx*)
        heap=${1#-J}
        shift
        ;;
esac

exec "${JAVA_HOME:+$JAVA_HOME/bin/}java" "$heap" \
    -Djava.util.logging.config.file="$root/logging.properties" \
    -cp "$root/lib/*" "$main" "$@"
