# What the scripts that set a link up may call. It must suit dash, bash and busybox alike.

# A login without a terminal tends to lack these.
PATH=${PATH:-/usr/bin:/bin}:$HOME/.local/bin:$HOME/.cargo/bin:/usr/local/bin:/opt/homebrew/bin
export PATH

# myco_works PROGRAM PROTOCOL: whether it greets as a host of that protocol. If not, it prints
# on one line what the program said.
myco_works() {
    myco_said=$("$1" --mode host </dev/null 2>&1)
    case $myco_said in *'"myco/hello"'*'"protocol":'"$2"[,}]*) return 0 ;; esac
    (set -f; printf '\nmyco-broken: %s:' "$1"; printf ' %s' $myco_said; echo)
    return 1
}

# myco_start PROGRAM PROTOCOL: becomes that host, if it is there and works.
myco_start() {
    [ -f "$1" ] && myco_works "$1" "$2" && exec "$1" --mode host
}

# myco_owns FOLDER: whether no other user can have put a program there.
myco_owns() {
    [ -d "$1" ] && [ -O "$1" ] && [ ! -h "$1" ]
}

# myco_has FILE SIZE
myco_has() {
    [ -f "$1" ] && [ $(wc -c <"$1") -eq "$2" ]
}

# myco_can_run_in FOLDER: only running a file shows `noexec`, since `test -x` wrongly succeeds.
myco_can_run_in() {
    (myco_file=$1/.myco-trial-$$; trap 'rm -f "$myco_file"' EXIT
     echo : >"$myco_file" && chmod 700 "$myco_file" && "$myco_file") 2>/dev/null
}

# myco_receive FILE SIZE: asks for that many bytes. All of them are read even if the disk is full,
# or the shell would take the rest for commands.
myco_receive() {
    [ "$(echo ab | head -c 1)" = a ] || return
    echo; echo myco-send
    { head -c "$2" || kill -9 $$; } | { cat 2>&1 >"$1" || cat >/dev/null; }
    myco_has "$1" "$2" && chmod 755 "$1" && return
    rm -f "$1"
    return 1
}
