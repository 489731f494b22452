# The far end of a plain-sh link. It must suit dash, bash and busybox alike.
#
# Requests are calls of the functions below, so only the shell's parser reads the link. Replies are
# lines of under 512 bytes, which a pipe never interleaves:
#   myco ID o DATA    encoded output        myco ID x CODE    the script's exit code
#   myco ID e         the end of output     myco 0 p          the answer to a ping
#   myco ID u PID     a process of the script that cannot be signalled

if [ "$(printf abcdef | base64 -w 4 2>/dev/null | tr '\n' .)" = YWJj.ZGVm. ]; then
    myco_code=base64 myco_encode='base64 -w 480'
elif [ "$(printf x | base64 2>/dev/null | fold -w 480 2>/dev/null)" = eA== ]; then
    myco_code=base64 myco_encode='base64 | fold -w 480'
else
    myco_code=hex myco_encode='od -An -v -tx1 | tr -d " "'
fi
myco_decodes=no
[ "$(echo eA== | base64 -d 2>/dev/null)" = x ] && myco_decodes=yes

# Runs the script on its input, which has no limit of length as an argument has. Both halves outlive
# a TERM, so that a command's last words and its exit code arrive.
myco_runner='trap : TERM; exec 3>&1 2>/dev/null
{ trap : TERM; (exec sh 2>&1 3>&-); echo "myco $0 x $?" >&3; } | {
    trap "" TERM
    while words=$(dd bs=49152 count=1 | '$myco_encode'); [ -n "$words" ]; do
        for word in $words; do echo "myco $0 o $word"; done
    done
}
echo "myco $0 e"'

# Each script gets a process group of its own. Without a terminal, dash and busybox refuse `set -m`;
# macOS has no setsid, but its sh is bash.
if command -v setsid >/dev/null; then
    myco_groups=yes
    myco_begin() { printf '%s\n' "$2" | setsid sh -c "$myco_runner" "$1" & }
else
    set -m 2>/dev/null
    case $- in *m*) myco_groups=yes ;; *) myco_groups=no ;; esac
    myco_begin() { (printf '%s\n' "$2" | sh -c "$myco_runner" "$1") & }
fi

# The ids of the scripts that may have processes left, and of those that are only left to linger.
myco_live=' ' myco_lingering=

# myco_run ID SCRIPT
myco_run() {
    myco_begin "$1" "$2"
    eval "myco_pid_$1=$!"
    myco_live="$myco_live$1 "
}

# myco_signal ID NUMBER: reaches its group, and where there is a /proc the rest of its session, such
# as what `timeout` starts. A daemon has left the session and is spared.
myco_signal() {
    eval "myco_pid=\$myco_pid_$1"
    [ -n "$myco_pid" ] || return
    myco_number=$2
    kill -$myco_number "-$myco_pid" || kill -$myco_number "$myco_pid"
    for myco_stat in /proc/[0-9]*/stat; do
        read -r myco_fields <"$myco_stat" || continue
        set -- ${myco_fields##*) }
        [ "$4" = "$myco_pid" ] && [ "$3" != "$myco_pid" ] && kill -$myco_number "${myco_fields%% *}"
    done
} 2>/dev/null

# myco_survivors ID: names the processes of its session that have become another user, as under sudo.
myco_survivors() {
    eval "myco_pid=\$myco_pid_$1"
    myco_id=$1
    for myco_stat in /proc/[0-9]*/stat; do
        read -r myco_fields <"$myco_stat" || continue
        set -- ${myco_fields##*) }
        [ "$4" = "$myco_pid" ] && [ "$1" != Z ] && ! kill -0 "${myco_fields%% *}" && [ -e "$myco_stat" ] &&
            echo "myco $myco_id u ${myco_fields%% *}"
    done
} 2>/dev/null

# myco_release ID: nobody follows the script any more, but what it left dies with the link.
myco_release() {
    myco_lingering="$myco_lingering $1"
    myco_tidy
}

# Forgets the groups that are empty, before their numbers can be given to strangers.
myco_tidy() {
    jobs
    set -- $myco_lingering
    myco_lingering=
    for myco_id; do
        eval "myco_pid=\$myco_pid_$myco_id"
        if kill -0 "-$myco_pid"; then
            myco_lingering="$myco_lingering $myco_id"
        else
            unset "myco_pid_$myco_id"
            myco_live="${myco_live%% $myco_id *} ${myco_live#* $myco_id }"
        fi
    done
} >/dev/null 2>&1

myco_ping() {
    myco_tidy
    echo "myco 0 p"
}

# `myco_inputs` begins the names of the sessions' FIFOs.
myco_end() {
    myco_tidy
    for myco_id in $myco_live; do myco_signal "$myco_id" 9; done
    [ -z "$myco_inputs" ] || rm -f "$myco_inputs"*
}
trap myco_end EXIT
trap exit HUP TERM PIPE

echo
echo "myco 0 hello $myco_code $myco_decodes $myco_groups"
