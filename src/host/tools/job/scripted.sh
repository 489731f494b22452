# Looks at scripted jobs. It must suit dash, bash and busybox alike.
#
# A job's `place` holds its start in seconds, and then `slurm ID [CLUSTER]` or `process ID GROUP NODE`.

unset SQUEUE_PARTITION SQUEUE_ACCOUNT SQUEUE_USERS SQUEUE_NAMES SQUEUE_QOS

# is_alive PID FOLDER: a process id alone may have gone to a stranger, so its arguments must fit too.
# Only the folder's own name is compared, since two logins may spell one home differently.
is_alive() {
    if [ -d /proc/self ]; then arguments=$(tr -d '\0' <"/proc/$1/cmdline"); else arguments=$(ps -ww -p "$1" -o args=); fi
    case $arguments in *"/${2##*/}/run"*) return 0 ;; esac
    return 1
} 2>/dev/null

# look FOLDER: prints what is known of the job there, a fact a line.
look() {
    [ -f "$1/job.json" ] && read -r started kind id detail node <"$1/place" || return 0
    printf 'job %s\nstarted %s\nrecord ' "${1##*/}" "$started"
    cat "$1/job.json"
    echo
    [ -e "$1/told" ] && echo told
    [ -s "$1/line-told" ] && echo "line-told $(cat "$1/line-told")"
    if [ "$kind" = slurm ]; then echo "slurm $id"; elif [ "$node" != "$(uname -n)" ]; then echo "elsewhere $node"; fi
    if [ -s "$1/end.json" ]; then
        printf 'end '
        cat "$1/end.json"
        echo
        return 0
    elif [ "$kind" = slurm ]; then
        if queue=$(squeue -h -a -t all -j "$id" ${detail:+-M "$detail"} -o 'queue %T %r' 2>&1); then
            printf '%s\n' "$queue"
        else
            # Slurm forgets a job some minutes after its end.
            case $queue in *"Invalid job id"*) ;; *) printf 'silent %s\n' "$queue" ;; esac
        fi
    elif [ "$node" = "$(uname -n)" ] && is_alive "$id" "$1"; then
        echo alive
    fi
    # Last, so that a job which ends meanwhile is not taken for lost, nor a killed one for failed.
    for file in "$1"/exit-*; do
        [ -s "$file" ] && echo "exit $(cat "$file")"
    done
    [ -e "$1/stop" ] && echo stop
    return 0
}

# survivors GROUP: the processes of that group or session that have become another user, as under sudo.
survivors() {
    group=$1
    for stat in /proc/[0-9]*/stat; do
        read -r fields <"$stat" || continue
        set -- ${fields##*) }
        [ "$3" = "$group" ] || [ "$4" = "$group" ] || continue
        [ "$1" != Z ] && ! kill -0 "${fields%% *}" && [ -e "$stat" ] && echo "${fields%% *}"
    done
} 2>/dev/null

# stop FOLDER: a process gets five seconds between TERM and KILL, to save a checkpoint.
stop() {
    read -r started kind id detail node <"$1/place" || return
    if [ "$kind" = slurm ]; then
        true >"$1/stop"
        scancel ${detail:+-M "$detail"} "$id" && return
        rm -f "$1/stop"
        return 1
    fi
    [ "$node" = "$(uname -n)" ] || { echo "it runs on $node, and can be killed only there"; return 1; }
    is_alive "$id" "$1" || return 0
    true >"$1/stop"
    kill -15 "-$detail" || return
    for second in 1 2 3 4 5; do is_alive "$id" "$1" && sleep 1; done
    kill -9 "-$detail" 2>/dev/null
    left=$(survivors "$detail")
    [ -n "$left" ] || return 0
    rm -f "$1/stop"
    echo "myco could not kill process" $left", running as another user. That takes root: kill on HOST/sudo"
    return 1
}
