#!/bin/sh
# Installs Joern from Maven Central into DIR, with the launcher DIR/bin/joern.
# Needs Maven now, and only Java 17 or later afterwards. DIR can be moved and made read-only.
set -eu

if [ $# -ne 1 ] || [ -z "$1" ]; then
    echo "usage: install.sh DIR" >&2
    exit 2
fi
command -v mvn >/dev/null || {
    echo "install.sh: Maven (mvn) is not on PATH" >&2
    exit 1
}

recipe=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
mkdir -p -- "$1"
root=$(CDPATH='' cd -- "$1" && pwd)
if [ -e "$root/lib" ] && [ ! -e "$root/.installation_root" ]; then
    echo "install.sh: $root/lib is not part of a Joern installation; choose a folder of its own" >&2
    exit 1
fi

umask 022
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
cp "$recipe/pom.xml" "$build"
(cd "$build" && mvn --batch-mode --quiet dependency:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory=lib)

# The console finds its installation by this file, and its front ends by the links below.
: >"$root/.installation_root"
rm -rf "${root:?}/lib"
mv "$build/lib" "$root/lib"
mkdir -p "$root/bin"
cp "$recipe/joern.sh" "$root/bin/joern"
chmod 755 "$root/bin/joern"
for front_end in c2cpg.sh javasrc2cpg pysrc2cpg; do
    ln -sf bin/joern "$root/$front_end"
done
printf '%s\n' 'handlers=java.util.logging.ConsoleHandler' '.level=WARNING' >"$root/logging.properties"

echo "Installed Joern $("$root/bin/joern" --version). Add $root/bin to PATH."
