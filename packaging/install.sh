#!/bin/sh
# Installs myco from an archive that `make dist` made. `myco update` runs this same script.
set -eu

usage='usage: sh install.sh [--prefix DIR] SOURCE

SOURCE is an archive, a folder of archives, or the URL of either. SHA256SUMS must lie beside the archives.
  --prefix DIR   install in DIR/bin, DIR/lib/myco and DIR/share; by default in ~/.local
  --check        only print the version and the checksum of what would be installed
  --platform     only print the name that archives for this machine have'

fail() {
    printf 'install.sh: %s\n' "$1" >&2
    exit "${2:-1}"
}

has() {
    command -v "$1" >/dev/null 2>&1
}

platform() {
    case $(uname -s) in
        Darwin) system=macos ;;
        *) system=$(uname -s | tr '[:upper:]' '[:lower:]') ;;
    esac
    case $(uname -m) in
        arm64) echo "$system-aarch64" ;;
        amd64) echo "$system-x86_64" ;;
        *) echo "$system-$(uname -m)" ;;
    esac
}

read_arguments() {
    prefix=${HOME:+$HOME/.local} source='' only_check=false
    while [ $# -gt 0 ]; do
        case $1 in
            --prefix)
                [ $# -gt 1 ] || fail "--prefix takes a folder" 2
                prefix=$2
                shift
                ;;
            --prefix=*) prefix=${1#*=} ;;
            --check) only_check=true ;;
            --platform) platform && exit ;;
            -h | --help) printf '%s\n' "$usage" && exit ;;
            -*) fail "there is no option $1; $usage" 2 ;;
            *)
                [ -z "$source" ] || fail "give one source; $usage" 2
                source=$1
                ;;
        esac
        shift
    done
    [ -n "$source" ] || fail "$usage" 2
    case $prefix in
        '') fail "name the folder to install in with --prefix DIR" 2 ;;
        /*) ;;
        \~/*) prefix=$HOME/${prefix#*/} ;;
        *) prefix=$PWD/$prefix ;;
    esac
}

# Sets `base` to the folder or URL that holds SHA256SUMS, and `named` to the archive, if the source is one.
split_source() {
    base=${source#file://} named=''
    case $base in
        *.tar.gz)
            named=${base##*/}
            base=$(dirname "$base")
            ;;
    esac
    case $base in
        https://* | http://*) base=${base%/} ;;
        *://*) fail "it can fetch from https://, http:// and file:// only" 2 ;;
        *)
            [ -d "$base" ] || fail "$source is neither a .tar.gz archive nor a folder of them"
            base=$(CDPATH='' cd -- "$base" && pwd)
            ;;
    esac
    shown=$(printf '%s\n' "$base" | sed 's|://[^/]*@|://|')
}

# Copies the file called $1 from `base` into `work`.
fetch() {
    case $base in
        /*) cp "$base/$1" "$work/$1" ;;
        *)
            if has curl; then
                # A redirect must not lead from https to plain http.
                curl --fail --silent --show-error --location --globoff --proto-redir "=https,${base%%:*}" \
                    --connect-timeout 15 --speed-limit 1 --speed-time 60 --output "$work/$1" "$base/$1"
            elif has wget; then
                wget -q -T 60 -O "$work/$1" "$base/$1"
            else
                fail "curl or wget is needed; or download the archive and SHA256SUMS, and name the archive"
            fi
            ;;
    esac || fail "cannot get $1 from $shown"
}

# Sets `archive`, `version` and `wanted_sum` from the line of SHA256SUMS for the newest archive that fits.
choose_archive() {
    ending=-$(platform).tar.gz
    case $named in
        '' | myco-*"$ending") ;;
        *) fail "$named is not for this machine, which takes myco-VERSION$ending" ;;
    esac
    fetch SHA256SUMS
    # Each line becomes `NUMBERS IS_RELEASE VERSION SUM`, so that a release sorts after its previews.
    line=$(LC_ALL=C tr -cd '\n\t -~' <"$work/SHA256SUMS" | awk -v named="$named" -v ending="$ending" '
        { name = $2; sub(/^\*/, "", name); sub(/^\.\//, "", name); start = length(name) - length(ending) }
        length($1) != 64 || $1 ~ /[^0-9a-fA-F]/ || name !~ /^myco-[0-9][0-9A-Za-z._+-]*$/ { next }
        substr(name, start + 1) == ending && (named == "" || name == named) {
            version = substr(name, 6, start - 5); numbers = version; sub(/[-+].*/, "", numbers)
            print numbers ".0", (version ~ /^[0-9.]*-/ ? 0 : 1), version, tolower($1)
        }' | LC_ALL=C sort -t . -k 1,1n -k 2,2n -k 3,3n | tail -n 1)
    [ -n "$line" ] || fail "SHA256SUMS in $shown does not list ${named:-any myco-VERSION$ending}"
    wanted_sum=${line##* }
    version=${line% *}
    version=${version##* }
    archive=myco-$version$ending
}

fetch_and_verify() {
    case $base in
        http://*) echo "install.sh: over plain http, a checksum shows damage but not tampering" >&2 ;;
    esac
    fetch "$archive"
    if has sha256sum; then
        sum=$(sha256sum <"$work/$archive")
    elif has shasum; then
        sum=$(shasum -a 256 <"$work/$archive")
    else
        fail "sha256sum or shasum is needed to check the archive"
    fi
    [ "${sum%% *}" = "$wanted_sum" ] ||
        fail "$archive does not have the checksum that SHA256SUMS gives. Nothing was installed; fetch both again"
}

# It is unpacked where it will live, so that renames suffice, and because /tmp may forbid programs.
unpack_and_try() {
    home=$prefix/lib/myco
    mkdir -p "$home" "$prefix/bin" || fail "cannot write in $prefix; name another folder with --prefix DIR"
    [ ! -d "$prefix/bin/myco" ] || fail "$prefix/bin/myco is a folder; move it away, and run this again"
    # What a killed run left.
    find "$home" -maxdepth 1 -name '.new.*' -mmin +60 -exec rm -rf {} +
    staging=$(mktemp -d "$home/.new.XXXXXX") || fail "cannot write in $home; name another folder with --prefix DIR"
    # With -o the files belong to whoever installs, even if that is root.
    tar -xzof "$work/$archive" -C "$staging" || fail "cannot unpack $archive. Nothing was installed"
    new=$staging/${archive%.tar.gz}
    answer=$("$new/myco" --version </dev/null) || fail "the new myco does not run on this machine. Nothing was installed"
    [ "$answer" = "myco $version" ] || fail "$archive does not hold myco $version. Nothing was installed"
}

# Puts the unpacked file $1 at $2 below share/. myco works without these, so a failure is only told.
share() {
    { mkdir -p "$prefix/share/${2%/*}" && mv -f "$new/$1" "$prefix/share/$2"; } ||
        echo "install.sh: $1 was not installed" >&2
}

# What `myco update` goes by. One archive says nothing of where the next will be, so the earlier source stays.
write_record() {
    {
        printf 'format 1\nsha256 %s\n' "$wanted_sum"
        if [ -z "$named" ]; then
            printf 'source %s\n' "$base"
        elif [ -f "$home/installed" ]; then
            sed -n '/^source /p' "$home/installed"
        fi
    } >"$new/installed"
    # The URL may hold a password.
    if grep -q @ "$new/installed"; then
        chmod 600 "$new/installed"
    fi
}

# The record goes last, so that a run that is cut short is not taken for done.
put_in_place() {
    write_record
    if [ -e "$home/hosts" ]; then
        mv "$home/hosts" "$staging/old-hosts"
    fi
    mv "$new/hosts" "$home/hosts"
    mv -f "$new/myco" "$home/myco"
    ln -sf ../lib/myco/myco "$prefix/bin/myco"
    share myco.1 man/man1/myco.1
    share completions/myco.bash bash-completion/completions/myco
    share completions/_myco zsh/site-functions/_myco
    share completions/myco.fish fish/vendor_completions.d/myco.fish
    mv -f "$new/installed" "$home/installed"
}

report() {
    echo "Installed myco $version as $prefix/bin/myco."
    found=$(command -v myco || true)
    if [ -z "$found" ]; then
        echo "To run it by its name, add $prefix/bin to PATH."
    elif ! cmp -s "$found" "$home/myco"; then
        echo "Another myco comes first on PATH: $found. Remove it, or put $prefix/bin before it."
    fi
}

# Nothing runs before the last line has been read, so a download that breaks off does nothing.
main() {
    read_arguments "$@"
    split_source
    work=$(mktemp -d) staging=''
    trap 'rm -rf "$work" ${staging:+"$staging"}' EXIT
    trap 'exit 130' HUP INT TERM
    choose_archive
    if $only_check; then
        echo "$version $wanted_sum"
        return
    fi
    fetch_and_verify
    unpack_and_try
    put_in_place
    report
}

main "$@"
