# Gives this shell the variables that the user has after logging in. It must suit dash, bash and
# busybox alike. The login files run in a shell of their own, whose output goes nowhere.

# myco_log_in SECONDS: tools such as conda set themselves up only for an interactive shell. The files
# of one may also start tmux or another shell in its place, and then a plain login is tried.
myco_log_in() {
    myco_path=$PATH
    for myco_options in '-i -l' -l; do
        myco_exports=$({ myco_run_login "$1" "$myco_options" & } </dev/null 2>/dev/null | myco_read_login)
        myco_status=$?
        [ $myco_status = 1 ] || break
    done
    case $myco_status in
        0) command eval "$myco_exports" 2>/dev/null ;;
        1) printf '\nmyco-login-ended\n' ;;
        *) printf '\nmyco-login-late\n' ;;
    esac
    myco_restore_path "$myco_path"
}

# myco_restore_path EARLIER: /etc/profile tends to start PATH afresh. The folders that it dropped from the
# front return to their place before the system's, behind what the login has put first. Others go to the end.
myco_restore_path() {
    myco_rest=$1: myco_next= myco_front=
    while [ -n "$myco_rest" ]; do
        myco_folder=${myco_rest%%:*} myco_rest=${myco_rest#*:}
        case :$PATH: in
            *:"$myco_folder":*) myco_next=${myco_next:-$myco_folder} ;;
            *) if [ -n "$myco_next" ]; then PATH=$PATH:$myco_folder; else myco_front=$myco_front:$myco_folder; fi ;;
        esac
    done
    myco_rest=:$PATH:
    if [ -n "$myco_next" ]; then
        myco_rest=${myco_rest%%:"$myco_next":*}$myco_front:$myco_next:${myco_rest#*:"$myco_next":}
    else
        myco_rest=:$PATH$myco_front:
    fi
    myco_rest=${myco_rest#:}
    PATH=${myco_rest%:}
}

# myco_run_login SECONDS OPTIONS: the command that it gives the login shell reads the same in fish and csh.
myco_run_login() {
    export MYCO_REPORT='unset PWD OLDPWD SHLVL PS1 PROMPT_COMMAND MYCO_REPORT; echo; echo myco-env; export -p; echo myco-env-end'
    myco_command='exec /bin/sh -c "$MYCO_REPORT"'
    myco_shell=${SHELL:-$(command -v bash || echo sh)}
    myco_setsid=
    command -v setsid >/dev/null && myco_setsid=setsid
    case ${myco_shell##*/} in
        csh | tcsh) echo "$myco_command" | $myco_setsid "$myco_shell" -l & ;;
        bash) $myco_setsid "$myco_shell" $2 -c "$myco_keep_functions; $myco_command" & ;;
        *) $myco_setsid "$myco_shell" $2 -c "$myco_command" & ;;
    esac
    myco_login=$!
    (
        trap 'kill $!; exit' TERM
        sleep "$1" &
        wait $! || exit
        trap '' PIPE
        printf '\nmyco-late\n'
        kill -9 "-$myco_login" || kill -9 $myco_login
    ) &
    wait $myco_login
    kill $!
    printf '\nmyco-over\n'
}

# `module` and `conda` are functions of bash, which dash would drop from the environment. So they travel
# as text, in the variable that holds what runs before each command.
myco_keep_functions='for myco_name in $(compgen -A function); do
    case $myco_name in conda | mamba | micromamba | __conda_* | __mamba_*) export -f $myco_name ;; esac
done
myco_functions=$(export -pf)
if [ -n "$myco_functions" ] && [ ${#myco_functions} -lt 50000 ]; then
    printf -v MYCO_INIT "eval %q 2>/dev/null; :" "$myco_functions"
    export MYCO_INIT
fi'

# Prints the login shell's variables as commands. It does not wait for the end of its input, which a
# program that the login files left running may hold open.
myco_read_login() {
    myco_show=:
    while IFS= read -r myco_text; do
        case $myco_text in
            myco-env) myco_show=printf ;;
            myco-env-end) return 0 ;;
            myco-over) return 1 ;;
            myco-late) return 2 ;;
            *) $myco_show '%s\n' "$myco_text" ;;
        esac
    done
    return 1
}
