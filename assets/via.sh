# This is the first input of the `sh` that a --via command starts. It runs a matching warpdial there as the relay.
# A shell may read ahead, so nothing follows this text until `say` has asked for it.
say() { printf '\nwarpdial-via %s\n' "$*"; }

fits() { [ "$("$1" __worker release </dev/null 2>/dev/null)" = "$release" ]; }

choose_cache() {
    cache=${WARPDIAL_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/warpdial}
    if ! mkdir -p "$cache/programs" 2>/dev/null || [ ! -w "$cache/programs" ]; then
        echo "$cache cannot be written, so nothing that is sent is kept; WARPDIAL_CACHE_DIR there moves it"
        cache=$(mktemp -d) && mkdir "$cache/programs" || exit
        trap 'rm -rf "$cache"' EXIT
    fi
    export WARPDIAL_CACHE_DIR="$cache"
}

receive() {
    if [ "$(uname -sm)" != "$machine" ]; then say unfit "it is $(uname -sm), and this is for $machine"; exit; fi
    find "$cache/programs" -type f -mtime +30 -delete 2>/dev/null
    part=$(mktemp "$program.XXXXXX") || exit
    trap 'rm -f "$part"; exit 1' HUP INT TERM
    say send
    if ! head -c "$bytes" >"$part" || [ "$(wc -c <"$part")" -ne "$bytes" ]; then
        rm -f "$part"
        echo "warpdial did not arrive whole in $cache/programs; WARPDIAL_CACHE_DIR there moves that folder" >&2
        exit 1
    fi
    trap - HUP INT TERM
    chmod +x "$part"
    if ! fits "$part"; then
        say unfit "$("$part" __worker release </dev/null 2>&1 | sed -n "1{s|.*${part##*/}: ||p;q}")"
        rm -f "$part"
        exit
    fi
    mv -f "$part" "$program"
}

serve() {
    release=$1 build=$2 bytes=$3 machine=$4 patience=$5
    if [ -t 0 ] || [ -t 1 ]; then say terminal; exit; fi
    choose_cache
    program=$cache/programs/$build
    if fits "$program"; then touch -c "$program"; elif fits warpdial; then program=warpdial; else receive; fi
    say ready
    "$program" __worker relay "$patience"
}
