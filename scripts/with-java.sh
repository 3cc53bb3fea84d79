#!/bin/sh
# Run a command with Java 17 or newer, which Spark needs. Where there is none, install OpenJDK:
# into .jdk/ with conda, else with the system's package manager if that needs no password.
set -eu
jdk="$(cd "$(dirname "$0")/.." && pwd)/.jdk"

has() { command -v "$1" >/dev/null 2>&1; }

is_recent() {
    major=$("$1" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
    [ "${major:-0}" -ge 17 ]
}

find_java() {
    is_recent "${JAVA_HOME:+$JAVA_HOME/bin/}java" && return
    for home in "$jdk/lib/jvm" /usr/lib/jvm/* /opt/homebrew/opt/openjdk@21 /usr/local/opt/openjdk@21; do
        if is_recent "$home/bin/java"; then
            export JAVA_HOME="$home"
            echo "Java for Spark, also outside make: export JAVA_HOME='$home'" >&2
            return
        fi
    done
    return 1
}

stop() {
    echo "Spark needs Java 17 or newer. Install it, then run this again: $1" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then
        sh -c "$1"
    else
        sudo -n sh -c "$1" 2>/dev/null
    fi || stop "sudo sh -c '$1'"
}

install_java() {
    echo "Spark needs Java 17 or newer: installing OpenJDK." >&2
    for conda in micromamba mamba conda; do
        if has $conda; then
            $conda create --yes --quiet --prefix "$jdk" --override-channels -c conda-forge openjdk=21 && return
        fi
    done
    if has brew; then
        brew install openjdk@21
    elif has apt-get; then
        as_root "apt-get update -qq && (apt-get install -y -qq openjdk-17-jre-headless || apt-get install -y -qq default-jre-headless)"
    elif has dnf; then
        as_root "dnf install -y java-21-openjdk-headless"
    fi
}

if ! find_java; then
    install_java >&2
    find_java || stop "conda create --prefix '$jdk' -c conda-forge openjdk=21"
fi
exec "$@"
