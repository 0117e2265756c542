#!/bin/sh
# Scans one source tree with Joern and writes SARIF.
#
#   scan.sh LANGUAGE SRC_DIR OUT.sarif STATE_DIR [OWN_QUERY.sc]
#
# The first call compiles the Scala files beside this script and leaves a server running, which
# later calls with the same STATE_DIR reuse. Server.scala describes the files they exchange.
# Exits with 0 after a scan, 2 on bad usage, 3 without a front end for LANGUAGE, and otherwise 1.
set -eu

fail() {
    status=$1
    shift
    printf 'joern: %s\n' "$*" >&2
    exit "$status"
}

absolute() {
    case $1 in
        /*) printf '%s' "$1" ;;
        *) printf '%s/%s' "$PWD" "$1" ;;
    esac
}

# Prints what tells a running process from a later one with its id; fails if it is not running.
# A container's first process may never reap a dead server, so a zombie counts as dead.
identity() {
    if [ ! -r /proc/self/stat ]; then
        kill -0 "$1" 2>/dev/null && echo "$1 -"
        return
    fi
    read -r stat 2>/dev/null <"/proc/$1/stat" || return 1
    # shellcheck disable=SC2086 # The fields after the name are numbers and one letter.
    set -- "$1" ${stat##*) }
    [ "$2" != Z ] && echo "$1 ${21}"
}

running() {
    [ -n "$1" ] && [ "$(identity "${1%% *}")" = "$1" ]
}

lock() {
    until ln -s "$(identity $$)" "$state/lock" 2>/dev/null; do
        [ -w "$state" ] || fail 1 "cannot write to $state"
        if owner=$(readlink "$state/lock") && ! running "$owner"; then
            rm -f "$state/lock"
        fi
        sleep 0.05
    done
    locked=yes
}

unlock() {
    [ -z "$locked" ] || rm -f "$state/lock"
    locked=
}

# Replaces the shell with a JVM in STATE_DIR. Class paths are relative to it, since they cannot
# hold a name with a colon.
jvm() {
    cd "$state"
    LC_ALL=C.UTF-8 exec "${JAVA_HOME:+$JAVA_HOME/bin/}java" -XX:MaxRAMPercentage=70 -Xss32m \
        -XX:+UseSerialGC -XX:+ExitOnOutOfMemoryError -XX:-UsePerfData -XX:TieredStopAtLevel=1 \
        -Djava.io.tmpdir=. "$@" </dev/null >server.log 2>&1
}

# Links STATE_DIR/classes to the compiled queries, compiling them unless that was done before.
compile() {
    cache=$(absolute "${SECORACLE_JOERN_CACHE:-$state}")
    digest=$({ ls "$lib" && cat "$queries"/*.scala; } | sha256sum)
    classes=$cache/classes-${digest%% *}
    rm -f "$state/classes"
    if [ -d "$classes" ]; then
        ln -s "$classes" "$state/classes"
        return
    fi
    mkdir -p "$cache"
    partial=$(mktemp -d "$cache/partial.XXXXXX")
    ln -s "$partial" "$state/classes"
    (jvm -cp 'lib/*' dotty.tools.dotc.Main -usejavacp -color:never -d classes "$queries"/*.scala) || {
        code=$?
        rm -rf "$partial"
        fail 1 "compiling the queries failed with status $code: $(head -n 60 "$state/server.log")"
    }
    mv -T "$partial" "$classes" 2>/dev/null || rm -rf "$partial"
    rm -f "$state/classes"
    ln -s "$classes" "$state/classes"
}

start_server() {
    rm -f "$state/lib" "$state/server.pid" "$state"/*.ready
    ln -s "$lib" "$state/lib"
    compile
    (jvm -cp 'classes:lib/*' secoracle.Server) </dev/null >/dev/null 2>&1 &
    server=$(identity $!) || fail 1 "the server did not start: $(tail -n 20 "$state/server.log")"
    echo "$server" >"$state/server.pid"
}

if [ $# -lt 4 ] || [ $# -gt 5 ]; then
    fail 2 "usage: scan.sh LANGUAGE SRC_DIR OUT.sarif STATE_DIR [OWN_QUERY.sc]"
fi
language=$1 source=$(absolute "$2") out=$(absolute "$3") state=$(absolute "$4") own=${5-}
queries=$(dirname "$(absolute "$0")")
rm -f "$out"

case $language in
    c | cpp) front_end=c2cpg ;;
    python) front_end=pysrc2cpg ;;
    java) front_end=javasrc2cpg ;;
    php | javascript | typescript | go) fail 3 "this installation has no front end for $language" ;;
    *) fail 2 "unknown language: $language" ;;
esac
[ -d "$source" ] || fail 1 "not a folder: $source"
[ -z "$own" ] || [ -f "$own" ] || fail 1 "no such query: $own"

launcher=$(command -v joern) || fail 1 "joern is not on PATH"
launcher=$(readlink -f -- "$launcher")
lib=${launcher%/*}/../lib
set -- "$lib"/joern-cli_3-*.jar
[ -f "$1" ] || fail 1 "$launcher was not installed by images/joern/install.sh"
set -- "$lib/$front_end"_3-*.jar
[ -f "$1" ] || fail 3 "this installation has no front end for $language"

locked='' request=''
trap 'unlock; [ -z "$request" ] || rm -rf "$request" "$request.ready"' EXIT
trap 'exit 1' HUP INT TERM

mkdir -p "$state"
lock
server=$(cat "$state/server.pid" 2>/dev/null) || server=
running "$server" || start_server
unlock

request=$(mktemp -d "$state/request.XXXXXX")
printf '%s' "$language" >"$request/language"
printf '%s' "$source" >"$request/source"
[ -z "$own" ] || cp -- "$own" "$request/query.sc"
: >"$request.ready"

until [ -e "$request/result.sarif" ] || [ -e "$request/error" ]; do
    running "$server" || fail 1 "the server died: $(tail -n 20 "$state/server.log" 2>&1)"
    sleep 0.03
done
[ ! -e "$request/error" ] || fail 1 "$(cat "$request/error")"
cat "$request/result.sarif" >"$out"
